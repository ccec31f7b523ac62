package capability

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// awsService is what the host knows of an API.
type awsService struct {
	// ids are its names in the user's settings.
	ids []string
	// These are as in [actions].
	reads, closed []string
	onlyReads     bool
}

func (s awsService) actions() actions { return actions{awsAction, s.reads, s.closed, s.onlyReads} }

var awsServices = map[string]awsService{
	"ec2": {
		ids:   []string{"EC2"},
		reads: []string{"Describe*", "GetEbsDefaultKmsKeyId", "GetEbsEncryptionByDefault", "GetInstanceMetadataDefaults", "GetManagedPrefixListEntries"},
		closed: []string{
			"CreateKeyPair", "GetPasswordData", "GetConsole*", "GetInstanceUefiData",
			// The replies of these hold user data.
			"GetLaunchTemplateData", "CreateLaunchTemplateVersion", "DescribeLaunchTemplateVersions", "DescribeSpotFleetRequests", "DescribeSpotInstanceRequests",
			// The replies of these hold a signed policy, a signed URL or a client's secret.
			"BundleInstance", "CancelBundleTask", "DescribeBundleTasks", "DescribeConversionTasks", "DescribeImport*",
			"AttachVerifiedAccess*", "DeleteVerifiedAccess*", "DescribeVerifiedAccess*", "DetachVerifiedAccess*", "ModifyVerifiedAccess*",
			// The replies of these hold a VPN's keys.
			"CreateVpnConnection", "DescribeVpnConnections", "ModifyVpn*", "GetVpnConnectionDeviceSampleConfiguration",
			"ExportClientVpnClientConfiguration", "ExportVerifiedAccessInstanceClientConfiguration",
		},
	},
	"elasticloadbalancing": {ids: []string{"Elastic Load Balancing v2", "Elastic Load Balancing"}, reads: []string{"Describe*"}},
	"iam": {
		ids:   []string{"IAM"},
		reads: []string{"Get*", "List*", "Simulate*"},
		closed: []string{
			"CreateAccessKey", "UpdateAccessKey", "CreateLoginProfile", "UpdateLoginProfile", "ChangePassword",
			"CreateServiceSpecificCredential", "ResetServiceSpecificCredential", "UpdateServiceSpecificCredential",
			"CreateVirtualMFADevice", "EnableMFADevice", "UploadSSHPublicKey", "UploadSigningCertificate",
			"SendDelegationToken", "GetCredentialReport",
		},
	},
	"sts": {ids: []string{"STS"}, reads: []string{"GetCallerIdentity", "DecodeAuthorizationMessage"}, onlyReads: true},
}

var (
	awsAction = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{1,127}$`)
	awsRegion = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-[0-9]+$`)
	// awsDomain is strict about what follows the service, since customers get names
	// under amazonaws.com too: ec2.s3.amazonaws.com is a bucket.
	awsDomain = regexp.MustCompile(`^([a-z0-9]+)(?:-fips)?\.(?:(?:us-gov|global|[a-z]{2,4}(?:-[a-z]+)+-[0-9]+)\.)?` +
		`(?:amazonaws\.com|amazonaws\.com\.cn|amazonaws\.eu|api\.aws)$`)
	awsErrorCode = regexp.MustCompile(`<Code>\s*(\w+)\s*</Code>`)
)

// checkAWSDomain vets a base URL that the user did not choose.
func checkAWSDomain(base *url.URL, service string) error {
	match := awsDomain.FindStringSubmatch(base.Host)
	if base.Scheme != "https" || base.Path != "" || match == nil || match[1] != service {
		return fmt.Errorf("%s is not where AWS serves %s", base, service)
	}
	return nil
}

// awsForm reserves the keys that name the action in an older way, or say who calls.
var awsForm = formAPI{
	field: "Action", key: regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.]*$`),
	reserved: []string{"operation", "awsaccesskeyid", "securitytoken", "signature", "signaturemethod", "signatureversion"},
}

// allowAction classes a request by the bytes that will be sent.
func (e *endpoint) allowAction(r *request, level access) error {
	form, err := awsForm.readRequest(r)
	if err != nil {
		return err
	}
	action := form["action"]
	if err := e.aws.actions().permit(action); err != nil {
		return err
	}
	if strings.EqualFold(action, "DescribeInstanceAttribute") && strings.EqualFold(strings.TrimSpace(form["attribute"]), "userData") {
		return errors.New("a machine's user data could reveal a credential")
	}
	return e.useAction(r, action, listed(e.aws.reads, action), level)
}

// awsThrottled recognises a throttle, which EC2 sends as 503 and the others as 400.
func awsThrottled(status int, body []byte) bool {
	if status != http.StatusBadRequest && status != http.StatusServiceUnavailable {
		return false
	}
	match := awsErrorCode.FindSubmatch(body[:min(len(body), 4<<10)])
	if match == nil {
		return false
	}
	_, ok := retry.DefaultThrottleErrorCodes[string(match[1])]
	return ok
}
