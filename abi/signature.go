package abi

// Signature says how [SchemeSignature] signs a request. In its templates "{name}"
// stands for something that the host takes from the request that it sends.
type Signature struct {
	// Methods are those of the requests that it is for. With none it is for all.
	Methods   []string  `json:"methods,omitempty"`
	Algorithm Algorithm `json:"algorithm"`
	// Hex has "{signature}" in hexadecimal, and not in base64.
	Hex bool `json:"hex,omitempty"`
	// Message is the template of what is signed. So that the signature fits no other
	// request, it starts with the method and the path in a form that the host knows.
	// With [Credential.ActionField] it is "{form}" or "{form_lower}".
	Message string `json:"message"`
	// Header and Query are the templates of what is added to the request. A part in
	// square brackets is left out if a value within it is empty. Query needs an ActionField.
	Header map[string]string `json:"header,omitempty"`
	Query  map[string]string `json:"query,omitempty"`
}

// Algorithm is a way to sign.
type Algorithm string

// The algorithms.
const (
	HMACSHA1   Algorithm = "hmac-sha1"
	HMACSHA256 Algorithm = "hmac-sha256"
	HMACSHA512 Algorithm = "hmac-sha512"
	RSASHA256  Algorithm = "rsa-sha256" // PKCS #1 v1.5, with a key in PEM
)
