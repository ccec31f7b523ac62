package abi

// Scheme is a way in which the host proves to a cloud who calls.
type Scheme string

// The schemes.
const (
	// SchemeBearer sends a token as "Authorization: Bearer".
	SchemeBearer Scheme = "bearer"
	// SchemeHeader sends a token in [Credential.Header].
	SchemeHeader Scheme = "header"
	// SchemeBasic sends a user and a password as "Authorization: Basic".
	SchemeBasic Scheme = "basic"
	// SchemeOAuth2 sends an access token, which it gets from [Credential.Login] for a
	// client's ID and secret. Those are found as a user and a password are.
	SchemeOAuth2 Scheme = "oauth2"
	// SchemeSignature signs each request as [Credential.Signatures] say. The key's ID
	// and its secret are found as a user and a password are.
	SchemeSignature Scheme = "signature"
	// SchemeAWS signs with Signature Version 4, with credentials from wherever
	// AWS's own tools find them. A request is a form POST to "/".
	SchemeAWS Scheme = "aws"
	// SchemeGoogle sends an access token that it gets with Google's application
	// default credentials, or with the key in [Credential.FileKey].
	SchemeGoogle Scheme = "google"
	// SchemeKeystone logs in to OpenStack as clouds.yaml or the OS_ variables say,
	// and finds each endpoint by [Endpoint.Catalog].
	SchemeKeystone Scheme = "keystone"
	// SchemeAzure sends an access token for [CatalogResourceManager], which it gets as
	// the AZURE_ or ARM_ variables say, or from the az program.
	SchemeAzure Scheme = "azure"
	// SchemeVSphere logs in to [CatalogVCenter] as the GOVC_ or VSPHERE_ variables say,
	// for SOAP and for REST, and logs out at the end.
	SchemeVSphere Scheme = "vsphere"
	// SchemeKubeconfig reaches [CatalogKubernetes] as the user's kubeconfig says.
	SchemeKubeconfig Scheme = "kubeconfig"
)

// The [Endpoint.Catalog] of each scheme that has one service. Its base URL is the server's root.
const (
	CatalogResourceManager = "resource-manager"
	CatalogVCenter         = "vcenter"
	CatalogKubernetes      = "kubernetes"
)

// Tool is a cloud's own command-line program, in whose settings the host can find
// a token. Such a credential goes only to that cloud's API.
type Tool string

// The tools.
const (
	ToolDoctl  Tool = "doctl"
	ToolHcloud Tool = "hcloud"
)

// Credential is a secret that the host finds and uses on the plugin's behalf.
// The plugin never sees it. A member that its scheme has no use for is refused.
type Credential struct {
	Name   string `json:"name"`
	Scheme Scheme `json:"scheme"`
	// FileKey names a [cloud] key of type secret_file that, if it is set, holds
	// a token, a password or a kubeconfig. Otherwise the first variable of Env that is set
	// does, or else the current context of Tool.
	FileKey string   `json:"file_key,omitempty"`
	Env     []string `json:"env,omitempty"`
	Tool    Tool     `json:"tool,omitempty"`
	// Header is the name of the header under [SchemeHeader]. Its value is Prefix,
	// such as "Token ", and then the token.
	Header string `json:"header,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// UserEnv is like Env, for the user that goes with a password.
	UserEnv []string `json:"user_env,omitempty"`
	// Login names the endpoint whose URL gives tokens for Scopes under [SchemeOAuth2].
	// That has neither a credential nor rules.
	Login  string   `json:"login,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
	// Signatures are for [SchemeSignature]. The first that is for a request's method counts.
	Signatures []Signature `json:"signatures,omitempty"`
	// ActionField, "command" or "Action", says that each request is a form POST to "/"
	// in which that field names what it does. The rules then list actions.
	ActionField string `json:"action_field,omitempty"`
	// CAKey names a [cloud] key of type file that, if it is set, holds the only
	// CAs to trust wherever the credential goes.
	CAKey string `json:"ca_key,omitempty"`
	// ProfileKey and RegionKey name string keys of [cloud] that have no default.
	// If set, they choose one of the user's logins, and a region of its catalog. A login
	// is an entry of clouds.yaml, a context of a kubeconfig, or a subscription of az.
	ProfileKey string `json:"profile_key,omitempty"`
	RegionKey  string `json:"region_key,omitempty"`
	// ServerKey names such a key too. If set, it gives the host and any port of a vCenter.
	ServerKey string `json:"server_key,omitempty"`
	// Help says how to get one. It is shown when none is found.
	Help string `json:"help,omitempty"`
}
