package credential

import (
	"context"
	"crypto/tls"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
)

// Route implements [Router], in the order of AWS's own tools. The ids are a service's
// names in their settings, such as "EC2". The roots are those of AWS_CA_BUNDLE or ca_bundle.
func (a *AWS) Route(ctx context.Context, ids []string) (Route, error) {
	if !a.world.IsComputer() {
		return confinedAWSRoute(a.world, ids)
	}
	s, err := a.settings()
	if err != nil {
		return Route{}, err
	}
	route := s.route(ctx, ids)
	if client, ok := s.HTTPClient.(*awshttp.BuildableClient); ok {
		if given := client.GetTransport().TLSClientConfig; given != nil && given.RootCAs != nil {
			route.TLS = &tls.Config{RootCAs: given.RootCAs}
		}
	}
	return route, nil
}

// routeProviders sends the SDK's own calls, for a role or an SSO session, where the
// settings say. It makes their clients before it reads AWS_ENDPOINT_URL, so they
// would go to AWS itself.
//
//nolint:staticcheck // no newer option reaches those clients
func (s *settings) routeProviders() config.LoadOptionsFunc {
	return config.WithEndpointResolverWithOptions(aws.EndpointResolverWithOptionsFunc(func(id, region string, _ ...any) (aws.Endpoint, error) {
		if route := s.route(context.Background(), []string{id}); route.URL != "" {
			return aws.Endpoint{URL: route.URL, SigningRegion: region, Source: aws.EndpointSourceCustom}, nil
		}
		return aws.Endpoint{}, &aws.EndpointNotFoundError{}
	}))
}

func serviceURLVariable(id string) string {
	return "AWS_ENDPOINT_URL_" + strings.ReplaceAll(strings.ToUpper(id), " ", "_")
}

func (s *settings) route(ctx context.Context, ids []string) (route Route) {
	// None of these look-ups can fail: they read what is loaded already.
	if ignore, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, s.ConfigSources); ignore {
		return route
	}
	try := func(url, source string) {
		if route.URL == "" {
			route.URL, route.Source = url, source
		}
	}
	for _, id := range ids {
		url, _, _ := s.env.GetServiceBaseEndpoint(ctx, id)
		try(url, serviceURLVariable(id))
	}
	try(s.env.BaseEndpoint, "AWS_ENDPOINT_URL")
	for _, id := range ids {
		url, _, _ := s.profile.GetServiceBaseEndpoint(ctx, id)
		try(url, "endpoint_url in the AWS profile's services")
	}
	try(s.profile.BaseEndpoint, "endpoint_url in the AWS profile")
	return route
}
