package credential

import (
	"context"
	"crypto/tls"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway/slipway/host/internal/outside"
)

// loadConfined does without the SDK's search, every step of which looks at this process or its machine.
func (a *AWS) loadConfined() (*settings, error) {
	const mend = "put AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the cluster's Secret"
	w := a.world
	keys := aws.Credentials{AccessKeyID: w.Setting("AWS_ACCESS_KEY_ID"), SecretAccessKey: w.Setting("AWS_SECRET_ACCESS_KEY"), SessionToken: w.Setting("AWS_SESSION_TOKEN")}
	if !keys.HasKeys() {
		if _, name := firstVariable(w, "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
			"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", metadataSwitch); name != "" {
			return nil, refuseLogin(w, name, "a controller logs in to AWS only with an access key", mend)
		}
		return nil, fatal(mend, "no AWS credentials were found")
	}
	a.tell(keys)
	s := new(settings)
	s.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
	return s, nil
}

func confinedAWSRoute(w outside.World, ids []string) (route Route, err error) {
	var names []string
	for _, id := range ids {
		names = append(names, serviceURLVariable(id))
	}
	if !strings.EqualFold(w.Setting("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), "true") {
		route.URL, route.Source = firstVariable(w, append(names, "AWS_ENDPOINT_URL")...)
	}
	if file := w.Setting("AWS_CA_BUNDLE"); file != "" {
		route.TLS = new(tls.Config)
		_, route.TLS.RootCAs, err = readCA(w, file, "AWS_CA_BUNDLE")
	}
	return route, err
}
