package abi

// Text is a string in parts, which the host joins.
type Text []TextPart

// TextPart has one of its members set.
type TextPart struct {
	Literal string     `json:"literal,omitempty"`
	Secret  *SecretRef `json:"secret,omitempty"`
}

// SecretRef stands for a part of a credential.
type SecretRef struct {
	// Credential names one of the manifest's.
	Credential string     `json:"credential"`
	Part       SecretPart `json:"part"`
	Quote      Quoting    `json:"quote,omitempty"`
}

// SecretPart names one value of a credential.
type SecretPart string

// The parts of credentials.
const (
	PartToken           SecretPart = "token"             // of [SchemeBearer] and [SchemeHeader]
	PartAccessKeyID     SecretPart = "access_key_id"     // of [SchemeAWS]
	PartSecretAccessKey SecretPart = "secret_access_key" // of [SchemeAWS]
	PartKeyFile         SecretPart = "key_file"          // of [SchemeGoogle]: its JSON, on one line
)

// The parts of [SchemeKeystone]. One that the user's way of logging in lacks is empty.
// [SchemeBasic], [SchemeOAuth2] and [SchemeSignature] have PartUserID and PartPassword.
const (
	PartAuthURL                     SecretPart = "auth_url"
	PartRegion                      SecretPart = "region"
	PartInterface                   SecretPart = "interface"
	PartProjectID                   SecretPart = "project_id"
	PartUserID                      SecretPart = "user_id"
	PartPassword                    SecretPart = "password"
	PartApplicationCredentialID     SecretPart = "application_credential_id"
	PartApplicationCredentialSecret SecretPart = "application_credential_secret"
	PartCA                          SecretPart = "ca" // PEM, with its line breaks
)

// The parts of [SchemeAzure]. A service principal's secret is its PartPassword, and
// its client ID is its PartUserID. Those two exist only for such a login.
const (
	PartTenantID SecretPart = "tenant_id"
	PartCloud    SecretPart = "cloud" // AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud
)

// The parts of [SchemeVSphere], besides PartUserID, PartPassword and PartCA.
const (
	PartServer     SecretPart = "server" // a name or an address, with no port
	PartPort       SecretPart = "port"
	PartThumbprint SecretPart = "thumbprint" // SHA-1, and empty unless the user trusts by one
	PartInsecure   SecretPart = "insecure"   // true or false
)

// PartPrivateKey stands in place of PartPassword for [RSASHA256]. It is PEM too.
const PartPrivateKey SecretPart = "private_key"

// PartKubeconfig is of [SchemeKubeconfig]: the one context, as JSON on one line that
// names no file. PartServer is its server's URL.
const PartKubeconfig SecretPart = "kubeconfig"

// Quoting is how a secret is written into the text around it.
type Quoting string

// The ways of quoting. All but the first include the quotation marks.
const (
	QuoteNone Quoting = ""
	QuoteJSON Quoting = "json" // also for YAML
	QuoteINI  Quoting = "ini"  // as gcfg, the CCMs' INI reader, has it
)
