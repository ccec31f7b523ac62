package credential

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/oauth2"

	"github.com/slipway/slipway/abi"
)

// azureLogin is [abi.SchemeAzure].
type azureLogin struct {
	*accessTokens
	ca       privateCA
	declared abi.Credential
	cloud    func() (azureCloud, error)
	source   func() (*azureSource, error)
}

func newAzure(declared abi.Credential, options Options) Credential {
	a := &azureLogin{ca: privateCA{options.World, options.CAFile, declared.CAKey}, declared: declared}
	a.cloud = sync.OnceValues(func() (azureCloud, error) { return findAzureCloud(options.World) })
	a.source = sync.OnceValues(func() (*azureSource, error) { return findAzureSource(declared, options) })
	a.accessTokens = &accessTokens{found: options.Found, grant: sync.OnceValues(func() (grant, error) {
		source, err := a.source()
		if err != nil {
			return grant{}, err
		}
		route, err := a.Route(context.Background(), nil)
		return grant{name: "to Azure with " + source.name, mend: source.mend, client: options.Client(route.TLS), token: a.ask, unwatched: source.unwatched}, err
	})}
	return a
}

// ask makes the library's credential anew, since that would hand out a refused token again.
func (a *azureLogin) ask(ctx context.Context) (*oauth2.Token, error) {
	source, _ := a.source() // both have given the grant
	where, _ := a.cloud()
	library, err := source.open(azcore.ClientOptions{
		Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: where.authority},
		Transport: ctx.Value(oauth2.HTTPClient).(*http.Client),
		Retry:     policy.RetryOptions{MaxRetries: -1},
	})
	if err != nil {
		return nil, err
	}
	token, err := library.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{where.audience + "/.default"}})
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
		body, _ := runtime.Payload(refusal.RawResponse) // without it the status is told
		err = &oauth2.RetrieveError{Response: refusal.RawResponse, Body: body}
	}
	return &oauth2.Token{AccessToken: token.Token, Expiry: token.ExpiresOn}, err
}

// Route implements [Router].
func (a *azureLogin) Route(ctx context.Context, _ []string) (Route, error) {
	where, err := a.cloud()
	if err != nil {
		return Route{}, err
	}
	route, err := a.ca.Route(ctx, nil)
	route.URL, route.Source = where.manager, where.name
	return route, err
}

// Part gives only a service principal's secret. A person's own login is not for a cluster to keep.
func (a *azureLogin) Part(ctx context.Context, part abi.SecretPart) (string, error) {
	switch part {
	case abi.PartCloud:
		where, err := a.cloud()
		return where.name, err
	case abi.PartTenantID, abi.PartUserID, abi.PartPassword:
	default:
		return "", noSuchPart(a.declared, part)
	}
	source, err := a.source()
	switch {
	case err != nil:
		return "", err
	case part == abi.PartTenantID && source.tenant != "":
		return source.tenant, nil
	case part == abi.PartTenantID:
		return a.tenantOfToken(ctx)
	case source.secret == "":
		return "", fatal(`run this with AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or set ccm.placement = "cluster", where the machines' identity serves`,
			"the Azure login in use (%s) has no client secret that a Secret can hold", source.name)
	case part == abi.PartUserID:
		return source.client, nil
	}
	return source.secret, nil
}

func (a *azureLogin) tenantOfToken(ctx context.Context) (string, error) {
	token, err := a.current(ctx)
	if err != nil {
		return "", err
	}
	var claims struct{ TID string }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		text, _ := base64.RawURLEncoding.DecodeString(parts[1]) // what is malformed names no tenant
		_ = json.Unmarshal(text, &claims)
	}
	if claims.TID == "" {
		return "", fatal("set AZURE_TENANT_ID", "Azure's token does not name its tenant")
	}
	return claims.TID, nil
}
