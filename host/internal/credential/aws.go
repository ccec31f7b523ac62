package credential

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const (
	// maxSearch outlasts the minute that the SDK gives a credential_process.
	maxSearch = 90 * time.Second
	// renewal is how long before their end temporary keys are replaced.
	renewal = time.Minute

	metadataSwitch = "AWS_EC2_METADATA_DISABLED"
)

// AWS is [abi.SchemeAWS].
type AWS struct {
	declared abi.Credential
	world    outside.World
	found    func(...string)
	signer   *v4.Signer
	settings func() (*settings, error)

	mu   sync.Mutex
	last aws.Credentials
	// failure is kept, so that calls in parallel do not each search in vain.
	failure error
}

// settings are what the environment and the user's files say.
type settings struct {
	aws.Config
	env     config.EnvConfig
	profile config.SharedConfig
}

func newAWS(declared abi.Credential, options Options) Credential {
	a := &AWS{declared: declared, world: options.World, found: options.Found, signer: v4.NewSigner()}
	a.settings = sync.OnceValues(func() (*settings, error) { return a.load(options.Region) })
	return a
}

// load reads files, but asks no server for credentials yet.
func (a *AWS) load(region string) (*settings, error) {
	if !a.world.IsComputer() {
		return a.loadConfined()
	}
	metadata := imds.ClientDisabled
	if metadataAllowed() {
		metadata = imds.ClientEnabled
	}
	s := new(settings)
	var err error
	s.Config, err = config.LoadDefaultConfig(context.Background(),
		config.WithDefaultRegion(region),
		config.WithEC2IMDSClientEnableState(metadata),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // "auto" would ask the metadata service
		s.routeProviders(),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewal }))
	if err != nil {
		return nil, explainSettings(err)
	}
	for _, source := range s.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			s.env = source
		case config.SharedConfig:
			s.profile = source
		}
	}
	// These may only be the means to a role, but STS could repeat them in an error.
	a.tell(s.env.Credentials)
	a.found(s.env.ContainerAuthorizationToken)
	for profile := &s.profile; profile != nil; profile = profile.Source {
		a.tell(profile.Credentials)
	}
	return s, nil
}

// metadataAllowed is for the SDK's search, which only this computer's own user gets.
func metadataAllowed() bool {
	return strings.EqualFold(outside.Computer().Getenv(metadataSwitch), "false")
}

func (a *AWS) tell(keys aws.Credentials) {
	a.found(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

// keys returns keys that are still good. The SDK caches them, and lets callers in
// parallel share one search.
func (a *AWS) keys(ctx context.Context) (aws.Credentials, error) {
	s, err := a.settings()
	if err == nil {
		a.mu.Lock()
		err = a.failure
		a.mu.Unlock()
	}
	if err != nil {
		return aws.Credentials{}, err
	}
	search, cancel := context.WithTimeout(ctx, maxSearch)
	defer cancel()
	keys, err := s.Credentials.Retrieve(search)

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil:
		if keys != a.last {
			a.tell(keys)
			a.last = keys
		}
		return keys, nil
	case ctx.Err() != nil:
		return keys, context.Cause(ctx)
	case a.last.HasKeys() && (errors.Is(err, context.DeadlineExceeded) || retry.NewStandard().IsErrorRetryable(err)):
		return keys, &abi.Error{Class: abi.ErrorRetry, Message: "renewing the AWS credentials: " + err.Error()}
	}
	a.failure = s.explain(err, a.declared.Help)
	return keys, a.failure
}

// Find implements [Credential].
func (a *AWS) Find(ctx context.Context) error {
	_, err := a.keys(ctx)
	return err
}

// Authorize implements [Credential].
func (a *AWS) Authorize(ctx context.Context, req *http.Request, body []byte, scope abi.Signing) (string, error) {
	keys, err := a.keys(ctx)
	if err != nil {
		return "", err
	}
	hash := sha256.Sum256(body)
	if err := a.signer.SignHTTP(ctx, keys, req, hex.EncodeToString(hash[:]), scope.Service, scope.Region, time.Now()); err != nil {
		return "", fatal("", "signing the request: %v", err)
	}
	_, signature, _ := strings.Cut(req.Header.Get("Authorization"), "Signature=")
	return signature, nil
}

// Part implements [Credential].
func (a *AWS) Part(ctx context.Context, part abi.SecretPart) (string, error) {
	if part != abi.PartAccessKeyID && part != abi.PartSecretAccessKey {
		return "", noSuchPart(a.declared, part)
	}
	keys, err := a.keys(ctx)
	switch {
	case err != nil:
		return "", err
	case keys.CanExpire || keys.SessionToken != "":
		return "", fatal(`run this with the lasting access key of an IAM user, or set ccm.placement = "cluster", where the machines' role serves`,
			"the AWS credentials in use are temporary, and would expire in the Secret that is to hold them")
	case part == abi.PartAccessKeyID:
		return keys.AccessKeyID, nil
	}
	return keys.SecretAccessKey, nil
}
