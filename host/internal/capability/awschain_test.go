//go:build unix

package capability

import (
	"cmp"
	"crypto/sha1"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
)

type files = map[string]string

func profileKeys(profile, name string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = %s\n", profile, keyID(name), secretKey(name))
}

func roleProfile(role, more string) files {
	return files{
		"credentials": profileKeys("base", "BASE"),
		"config":      "[default]\nsource_profile = base\nrole_arn = arn:aws:iam::111122223333:role/" + role + "\n" + more,
	}
}

func ssoProfile(accessToken string, life time.Duration) files {
	return files{
		"config": "[profile work]\nsso_session = firm\nsso_account_id = 111122223333\nsso_role_name = Admin\n" +
			"[sso-session firm]\nsso_region = us-east-1\nsso_start_url = $URL/start\n",
		fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("firm"))): fmt.Sprintf(`{"accessToken": %q, "expiresAt": %q}`, accessToken, time.Now().Add(life).UTC().Format(time.RFC3339)),
	}
}

func processProfile(output string) files {
	return files{"config": "[default]\ncredential_process = cat '$HOME/output'\n", "output": output}
}

func TestAWSCredentialChain(t *testing.T) {
	both := files{"credentials": profileKeys("default", "DEFAULT") + profileKeys("prod", "PROD")}
	for name, c := range map[string]struct {
		env   string
		files files
		// before are the calls that get the key, once for all requests.
		before []string
		key    string
	}{
		"variables before files": {env: envKeys("ENV"), files: both, key: "ENV"},
		"a session":              {env: envKeys("TEMPENV") + "AWS_SESSION_TOKEN=" + sessionToken("TEMPENV"), key: "TEMPENV"},
		"the default profile":    {files: both, key: "DEFAULT"},
		"a named profile":        {env: "AWS_PROFILE=prod", files: both, key: "PROD"},
		"a role":                 {files: roleProfile("admin", ""), before: []string{"AssumeRole BASE eu-west-1/sts"}, key: "TEMPROLE"},
		"a role in a region":     {files: roleProfile("admin", "region = us-west-2"), before: []string{"AssumeRole BASE us-west-2/sts"}, key: "TEMPROLE"},
		"SSO":                    {env: "AWS_PROFILE=work", files: ssoProfile("logged-in", time.Hour), before: []string{"SSO Admin"}, key: "TEMPSSO"},
		"a process": {
			files: processProfile(fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q}`, keyID("PROCESS"), secretKey("PROCESS"))), key: "PROCESS",
		},
		"a web identity": {
			env: "AWS_WEB_IDENTITY_TOKEN_FILE=$HOME/jwt AWS_ROLE_ARN=arn:aws:iam::111122223333:role/ci", files: files{"jwt": "from-ci"},
			before: []string{"AssumeRoleWithWebIdentity from-ci"}, key: "TEMPWEB",
		},
		"a container's role": {env: "AWS_CONTAINER_CREDENTIALS_FULL_URI=$URL/container", before: []string{"container"}, key: "TEMPTASK"},
		"an instance's role": {env: "AWS_EC2_METADATA_DISABLED=false", before: []string{"metadata", "metadata node"}, key: "TEMPNODE"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newAWSMock(t)
			m.setenv(c.env)
			m.write(c.files)
			s := newSet(t, awsConfig("ec2", "DescribeVpcs"))
			m.wantCalls()
			for range 2 {
				_, _, err := post(t, s.Begin("observe"), "Action=DescribeVpcs&Filter.1.Value.1=a+b%2Fc")
				must(t, err)
			}
			signed := "DescribeVpcs " + c.key + " eu-west-1/ec2"
			m.wantCalls(append(c.before, signed, signed)...)

			temporary := strings.HasPrefix(c.key, "TEMP")
			for part, value := range map[abi.SecretPart]string{abi.PartAccessKeyID: keyID(c.key), abi.PartSecretAccessKey: secretKey(c.key)} {
				got, err := s.Secret(t.Context(), abi.SecretRef{Credential: "keys", Part: part})
				if temporary && (got != "" || !strings.Contains(fmt.Sprint(err), "are temporary")) || !temporary && got != value {
					t.Errorf("a Secret would hold %q (%v)", got, err)
				}
				if s.secrets.String(value) != "[redacted]" {
					t.Errorf("messages would show the %s", part)
				}
			}
		})
	}
}

func TestAWSCredentialsThatAreMissingOrRefused(t *testing.T) {
	const none, setOne = "no AWS credentials were found (tried AWS_ACCESS_KEY_ID with", "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	const loggedOut, logIn = `SSO session of the AWS profile "work" has expired`, "aws sso login --profile work"
	for name, c := range map[string]struct {
		env         string
		files       files
		cause, mend string
	}{
		"none":                     {cause: none, mend: setOne},
		"half a key":               {env: "AWS_ACCESS_KEY_ID=" + keyID("ENV"), cause: none, mend: setOne},
		"metadata is not opted in": {env: "AWS_EC2_METADATA_DISABLED= AWS_DEFAULTS_MODE=auto", cause: "tried only with AWS_EC2_METADATA_DISABLED=false", mend: setOne},
		"nor is it by a profile": {
			env: "AWS_EC2_METADATA_DISABLED=", files: files{"config": "[default]\ncredential_source = Ec2InstanceMetadata\nrole_arn = arn:aws:iam::111122223333:role/a"},
			cause: "tried only with AWS_EC2_METADATA_DISABLED=false", mend: setOne,
		},
		"an unknown profile":     {env: "AWS_PROFILE=prdo", cause: `there is no AWS profile "prdo"`, mend: "correct AWS_PROFILE"},
		"a forbidden role":       {files: roleProfile("forbidden", ""), cause: "AccessDenied: not for you", mend: "aws sts get-caller-identity"},
		"a role with MFA":        {files: roleProfile("admin", "mfa_serial = 123456789"), cause: "mfa_serial", mend: "export-credentials"},
		"SSO expired":            {env: "AWS_PROFILE=work", files: ssoProfile("logged-in", -time.Hour), cause: loggedOut, mend: logIn},
		"SSO revoked":            {env: "AWS_PROFILE=work", files: ssoProfile("revoked", time.Hour), cause: loggedOut, mend: logIn},
		"SSO never begun":        {env: "AWS_PROFILE=work", files: files{"config": ssoProfile("", 0)["config"]}, cause: loggedOut, mend: logIn},
		"a process that fails":   {files: files{"config": "[default]\ncredential_process = false"}, cause: "exit status 1", mend: "by hand"},
		"a process that rambles": {files: processProfile("the key is " + secretKey("PROCESS")), cause: "not the JSON that AWS defines", mend: "by hand"},
		"a faulty endpoint":      {env: envKeys("ENV") + "AWS_ENDPOINT_URL_EC2=no-scheme", cause: "AWS_ENDPOINT_URL_EC2: the URL is not", mend: "write it like"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newAWSMock(t)
			m.setenv(c.env)
			m.write(c.files)
			_, _, err := post(t, newSet(t, awsConfig("ec2", "DescribeVpcs")).Begin("observe"), "Action=DescribeVpcs")
			if wantUnready(t, err, c.cause, c.mend); strings.Contains(fmt.Sprint(err), secretKey("")) {
				t.Errorf("a key is in %q", err)
			}
			m.wantCalls()
		})
	}
}

func TestAWrongAWSKeyIsTheCloudsToRefuse(t *testing.T) {
	newAWSMock(t).setenv(envKeys("ENV"), "AWS_SECRET_ACCESS_KEY="+secretKey("OTHER"))
	reply, body, err := post(t, newSet(t, awsConfig("ec2", "DescribeVpcs")).Begin("observe"), "Action=DescribeVpcs")
	if reply.Status != 403 || !strings.Contains(body, "SignatureDoesNotMatch") {
		t.Errorf("got %+v, %q, %v", reply, body, err)
	}
}

func TestAWSKeysAreRenewedBeforeTheyEnd(t *testing.T) {
	m := newAWSMock(t)
	m.write(roleProfile("admin", ""))
	m.life = 30 * time.Second
	s := newSet(t, awsConfig("ec2", "DescribeVpcs"))
	must(t, s.byName["keys"].Find(t.Context()))
	m.wantCalls("AssumeRole BASE eu-west-1/sts")

	m.mu.Lock()
	m.life = time.Hour
	m.mu.Unlock()
	_, _, err := post(t, s.Begin("observe"), "Action=DescribeVpcs")
	must(t, err)
	m.wantCalls("AssumeRole BASE eu-west-1/sts", "DescribeVpcs TEMPROLE eu-west-1/ec2")
}

// No request is sent.
func TestAWSEndpointSettingsInOrder(t *testing.T) {
	const profile = "[default]\nendpoint_url = $URL/profile\n"
	const services = profile + "services = mine\n[services mine]\nelastic_load_balancing_v2 =\n  endpoint_url = $URL/services\n"
	for _, c := range []struct{ env, config, file, want string }{
		{env: "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2=$URL/own", file: "$URL/file", want: "$URL/file"},
		{env: "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2=$URL/own", want: "$URL/own"},
		{env: "AWS_ENDPOINT_URL_EC2=$URL/other", config: services, want: "$URL"},
		{env: "AWS_ENDPOINT_URL=", config: services, want: "$URL/services"},
		{env: "AWS_ENDPOINT_URL=", config: profile, want: "$URL/profile"},
		{env: "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true", config: services},
	} {
		m := newAWSMock(t)
		m.setenv(c.env)
		m.write(files{"config": c.config})
		config := awsConfig("elasticloadbalancing", "DescribeTags")
		if c.file != "" {
			config.Endpoints = map[string]string{"api": m.expand(c.file)}
		}
		e := newSet(t, config).endpoints["api"]
		must(t, e.prepare(t.Context()))
		if want := cmp.Or(m.expand(c.want), "https://elasticloadbalancing.eu-west-1.amazonaws.com"); e.base.String() != want {
			t.Errorf("with %s the endpoint is %s, want %s", c.env, e.base, want)
		}
	}
}

func TestAWSCABundle(t *testing.T) {
	m := newAWSMock(t)
	server := httptest.NewTLSServer(m)
	defer server.Close()
	m.setenv(envKeys("ENV"), "AWS_ENDPOINT_URL="+server.URL)
	_, _, err := post(t, newSet(t, awsConfig("ec2", "DescribeVpcs")).Begin("observe"), "Action=DescribeVpcs")
	if !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	m.write(files{"ca": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))})
	m.setenv("AWS_CA_BUNDLE=$HOME/ca")
	_, _, err = post(t, newSet(t, awsConfig("ec2", "DescribeVpcs")).Begin("observe"), "Action=DescribeVpcs")
	must(t, err)
	m.wantCalls("DescribeVpcs ENV eu-west-1/ec2")
}
