package credential

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// azureMetadataSwitch must be "true" for a managed identity to be asked for.
const azureMetadataSwitch = "SLIPWAY_AZURE_METADATA"

// azureSource is where tokens come from. Instance discovery is off for each: it would ask the
// public cloud about an authority that is either Azure's own or the user's choice.
type azureSource struct {
	name, mend             string
	tenant, client, secret string
	open                   func(azcore.ClientOptions) (azcore.TokenCredential, error)
	unwatched              bool
}

// azureVariables are the names under which a service principal's proof may be given. The
// IDs come from the same family, so that two half-set logins are never mixed.
var azureVariables = []struct{ prefix, tokenFile, token string }{
	{"AZURE_", "AZURE_FEDERATED_TOKEN_FILE", ""},
	{"ARM_", "ARM_OIDC_TOKEN_FILE_PATH", "ARM_OIDC_TOKEN"},
}

// findAzureSource does without the library's own chain, which probes the metadata service.
func findAzureSource(declared abi.Credential, options Options) (*azureSource, error) {
	w := options.World
	// The library reads these by itself. They lead a login elsewhere, and can make it ask the metadata service.
	if _, name := firstVariable(outside.Computer(), "AZURE_REGIONAL_AUTHORITY_NAME", "MSAL_FORCE_REGION"); name != "" && !w.IsComputer() {
		return nil, refuseLogin(w, "", "the controller's own environment has "+name+", which would steer this cluster's login", "ask its administrator to unset that")
	}
	for _, family := range azureVariables {
		secret, certificate := family.prefix+"CLIENT_SECRET", family.prefix+"CLIENT_CERTIFICATE_PATH"
		value, name := firstVariable(w, secret, certificate, family.tokenFile, family.token)
		if name == "" {
			continue
		}
		tenant, client := family.prefix+"TENANT_ID", family.prefix+"CLIENT_ID"
		s := &azureSource{name: name, mend: "check " + tenant + ", " + client + " and " + name, tenant: w.Setting(tenant), client: w.Setting(client)}
		if s.tenant == "" || s.client == "" {
			return nil, fatal("set both, or unset "+name, "%s needs %s and %s", name, tenant, client)
		}
		switch name {
		case secret:
			s.useSecret(value, options)
		case certificate:
			return s, s.useCertificate(value, family.prefix+"CLIENT_CERTIFICATE_PASSWORD", options)
		case family.tokenFile:
			s.useAssertion(func() ([]byte, error) { return w.ReadStart(value, maxToolFile) }, options)
		default:
			s.useAssertion(func() ([]byte, error) { return []byte(value), nil }, options)
		}
		return s, nil
	}
	tenant, _ := firstVariable(w, "AZURE_TENANT_ID", "ARM_TENANT_ID")
	const principal = "put AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET in the cluster's Secret"
	switch managed := strings.EqualFold(w.Setting(azureMetadataSwitch), "true"); {
	case managed && w.IsComputer():
		return managedIdentity(w, tenant), nil
	case managed:
		return nil, refuseLogin(w, azureMetadataSwitch, "a managed identity would be the controller's own", principal)
	case !w.IsComputer():
		return nil, fatal(principal, "no Azure credentials were found")
	}
	tried := filepath.Join(azDir(w), "azureProfile.json")
	if w.Has(tried) {
		if _, err := exec.LookPath("az"); err == nil {
			return azProgram(tenant, options.Profile), nil
		}
		tried = "az, which is not on the PATH"
	}
	return nil, fatal(cmp.Or(declared.Help, "run `az login`"), "no Azure credentials were found (tried AZURE_CLIENT_SECRET, AZURE_CLIENT_CERTIFICATE_PATH, "+
		"AZURE_FEDERATED_TOKEN_FILE, their ARM_ kin and %s, but not a managed identity, which needs %s=true)", tried, azureMetadataSwitch)
}

func (s *azureSource) useSecret(secret string, options Options) {
	options.Found(secret)
	s.secret, s.mend = secret, s.mend+", which must be the secret's value and not its ID"
	s.open = func(o azcore.ClientOptions) (azcore.TokenCredential, error) {
		return azidentity.NewClientSecretCredential(s.tenant, s.client, secret, &azidentity.ClientSecretCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
	}
}

func (s *azureSource) useCertificate(path, passwordVariable string, options Options) error {
	w := options.World
	content, err := w.ReadStart(path, maxCAFile)
	if err != nil {
		return unreadable(err, "the client certificate", "correct "+s.name)
	}
	options.Hide(w.Setting(passwordVariable))
	chain, key, err := azidentity.ParseCertificates(content, []byte(w.Setting(passwordVariable)))
	if err != nil {
		return fatal("give a certificate and its RSA key as PEM with no password, or as PKCS #12 with "+passwordVariable, "reading %s: %v", path, err)
	}
	whole := w.Setting("AZURE_CLIENT_SEND_CERTIFICATE_CHAIN")
	s.open = func(o azcore.ClientOptions) (azcore.TokenCredential, error) {
		return azidentity.NewClientCertificateCredential(s.tenant, s.client, chain, key, &azidentity.ClientCertificateCredentialOptions{
			ClientOptions: o, DisableInstanceDiscovery: true, SendCertificateChain: whole == "1" || strings.EqualFold(whole, "true"),
		})
	}
	return nil
}

// useAssertion reads the federated token for each login, since its issuer replaces it.
func (s *azureSource) useAssertion(read func() ([]byte, error), options Options) {
	s.open = func(o azcore.ClientOptions) (azcore.TokenCredential, error) {
		content, err := read()
		if err != nil {
			return nil, err
		}
		token := strings.TrimSpace(string(content))
		options.Found(token)
		return azidentity.NewClientAssertionCredential(s.tenant, s.client, func(context.Context) (string, error) { return token, nil },
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
	}
}

func managedIdentity(w outside.World, tenant string) *azureSource {
	return &azureSource{
		name: "a managed identity", mend: "give this machine one, name it in AZURE_CLIENT_ID if it has several, or unset " + azureMetadataSwitch, tenant: tenant,
		open: func(o azcore.ClientOptions) (azcore.TokenCredential, error) {
			options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: o}
			if client, _ := firstVariable(w, "AZURE_CLIENT_ID", "ARM_CLIENT_ID"); client != "" {
				options.ID = azidentity.ClientID(client)
			}
			return azidentity.NewManagedIdentityCredential(options)
		},
	}
}

func azProgram(tenant, subscription string) *azureSource {
	if subscription != "" {
		tenant = "" // az takes only one of the two, and a subscription has one tenant
	}
	return &azureSource{
		name: "az", mend: "run `az login`", tenant: tenant, unwatched: true,
		open: func(azcore.ClientOptions) (azcore.TokenCredential, error) {
			return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{Subscription: subscription, TenantID: tenant})
		},
	}
}
