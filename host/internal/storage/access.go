package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

const (
	defaultRegion  = "us-east-1"
	metadataSwitch = "AWS_EC2_METADATA_DISABLED"
	// styleVariable overrides the choice of where a URL names the bucket. The AWS SDK for Go has no such setting.
	styleVariable = "SLIPWAY_S3_ADDRESSING"
)

// Access says how S3 is reached. The zero value searches as the AWS SDK does.
type Access struct {
	// Variables, if set, is the only source of the keys, the region and the endpoint.
	// Neither the environment nor any file is read.
	Variables func(name string) string
	// Client, if set, sends every request.
	Client *http.Client
	// Found, if set, is told of each secret.
	Found func(secrets ...string)
}

// Confined reports whether the access is of someone who may not use this machine's files.
func (a Access) Confined() bool { return a.Variables != nil }

// client reads settings, and sends nothing.
func (a Access) client() (*s3.Client, error) {
	load, variable := searchSettings, os.Getenv
	if a.Confined() {
		load, variable = a.givenSettings, a.Variables
	}
	settings, err := load()
	if err != nil {
		return nil, err
	}
	style := variable(styleVariable)
	if style != "" && style != "path" && style != "virtual" {
		return nil, fmt.Errorf("%s is %q; set it to path or virtual", styleVariable, style)
	}
	if a.Client != nil {
		// To follow a redirect would turn a PUT into a GET, which seems to succeed.
		client := *a.Client
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		settings.HTTPClient = &client
	}
	settings.Credentials = reportedKeys{settings.Credentials, a}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		// Few services beside AWS have a DNS name for each bucket, or know its newer checksums.
		compatible := o.BaseEndpoint != nil
		o.UsePathStyle = style == "path" || style == "" && compatible
		if compatible {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	}), nil
}

func searchSettings() (aws.Config, error) {
	metadata := imds.ClientDisabled
	if strings.EqualFold(os.Getenv(metadataSwitch), "false") {
		metadata = imds.ClientEnabled
	}
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithDefaultRegion(defaultRegion),
		config.WithEC2IMDSClientEnableState(metadata),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // "auto" would ask the metadata service
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return settings, fmt.Errorf("reading the AWS settings: %w; check AWS_PROFILE and the files in ~/.aws", err)
	}
	return settings, nil
}

func (a Access) givenSettings() (aws.Config, error) {
	get := func(name string) string { return strings.TrimSpace(a.Variables(name)) }
	id, secret := get("AWS_ACCESS_KEY_ID"), get("AWS_SECRET_ACCESS_KEY")
	if id == "" || secret == "" {
		return aws.Config{}, errors.New("there are no keys for S3; put AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the cluster's Secret")
	}
	if a.Client == nil {
		return aws.Config{}, errors.New("no way to reach S3 is allowed")
	}
	settings := aws.Config{
		Region:      cmp.Or(get("AWS_REGION"), get("AWS_DEFAULT_REGION"), defaultRegion),
		Credentials: credentials.NewStaticCredentialsProvider(id, secret, get("AWS_SESSION_TOKEN")),
	}
	if endpoint := cmp.Or(get("AWS_ENDPOINT_URL_S3"), get("AWS_ENDPOINT_URL")); endpoint != "" {
		if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
			return settings, errors.New(`the endpoint for S3 is not an http or https URL; write AWS_ENDPOINT_URL_S3 like "https://s3.example.com"`)
		}
		settings.BaseEndpoint = &endpoint
	}
	return settings, nil
}

// reportedKeys tells of the keys that it finds, and explains their absence.
type reportedKeys struct {
	aws.CredentialsProvider
	access Access
}

// keysError says that no request was sent, for want of keys.
type keysError struct{ cause error }

func (e keysError) Error() string {
	const mend = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; on EC2, " + metadataSwitch + "=false allows the machine's role"
	if strings.Contains(e.cause.Error(), metadataSwitch) { // the SDK's last resort, which is off
		return "no AWS credentials were found; " + mend
	}
	return fmt.Sprintf("getting the AWS credentials: %v; log in again, or %s", e.cause, mend)
}

func (r reportedKeys) Retrieve(ctx context.Context) (aws.Credentials, error) {
	keys, err := r.CredentialsProvider.Retrieve(ctx)
	if err != nil {
		return keys, keysError{err}
	}
	if r.access.Found != nil {
		r.access.Found(keys.SecretAccessKey, keys.SessionToken)
	}
	return keys, nil
}
