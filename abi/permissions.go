package abi

// Permissions is all that a plugin may reach outside its own folder.
type Permissions struct {
	Credentials []Credential `json:"credentials,omitempty"`
	Endpoints   []Endpoint   `json:"endpoints,omitempty"`
}

// Endpoint is an HTTP API that the plugin calls by name.
type Endpoint struct {
	Name string `json:"name"`
	// URL is the base URL. "{key}" stands for the value of a string key of
	// [cloud]. The user can override it in [endpoints].
	URL string `json:"url,omitempty"`
	// Catalog stands in place of URL where the login tells the addresses. It lists
	// the names that the service may have there, and the first that is found counts.
	Catalog []string `json:"catalog,omitempty"`
	// URLEnv names a variable of the environment that, if it is set, overrides
	// URL. [SchemeAWS] needs none: it honours AWS_ENDPOINT_URL and its kin.
	URLEnv string `json:"url_env,omitempty"`
	// Credential names the one that goes with each request, if any.
	Credential string `json:"credential,omitempty"`
	// Signing is needed by [SchemeAWS].
	Signing *Signing `json:"signing,omitempty"`
	// Rate is the budget of the requests whose rule has none of its own.
	Rate *Rate `json:"rate,omitempty"`
	// Service names the host feature that answers, in place of a URL.
	Service Feature `json:"service,omitempty"`
	// Rules lists the requests that are allowed. Any other is refused.
	Rules []Rule `json:"rules"`
}

// Signing is the scope of a signature. "{key}" works as in [Endpoint.URL].
type Signing struct {
	// Service is the name to sign with, such as "ec2".
	Service string `json:"service"`
	Region  string `json:"region"`
}

// Rate is a budget of requests: a bucket that holds Burst and refills steadily.
// The host holds a request back until the bucket has room for it.
type Rate struct {
	Burst     int     `json:"burst"`
	PerSecond float64 `json:"per_second"`
	// RemainingHeader names a header of the reply that says how much is left of
	// a budget that others draw on too.
	RemainingHeader string `json:"remaining_header,omitempty"`
}

// Rule allows requests to an [Endpoint]. GET and HEAD are reads; any other
// method is a write, and open only inside create, update and delete.
type Rule struct {
	// Actions stands in place of Methods and Path under [SchemeAWS], and for the SOAP
	// methods of [SchemeVSphere]. The host knows by itself which actions are reads.
	// It does so with a [Credential.ActionField] too, where Read tells.
	Actions []string `json:"actions,omitempty"`
	// Rate, if set, is the budget of the requests that this rule allows.
	Rate    *Rate    `json:"rate,omitempty"`
	Methods []string `json:"methods,omitempty"`
	// Path is matched below the base URL, segment by segment: "*" stands for
	// one segment, "*:verb" for one that ends in ":verb", and a final "**" for any
	// number. Under [SchemeGoogle] a write or a POST to a verb needs a rule that names it.
	Path string `json:"path,omitempty"`
	// Read is the plugin's claim that a POST changes nothing.
	Read bool `json:"read,omitempty"`
	// Serial has the host send this rule's requests one at a time.
	Serial bool `json:"serial,omitempty"`
}
