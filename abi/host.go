package abi

// The functions that a plugin imports from "extism:host/user". Each takes the
// offset of one block of Extism memory and returns that of another, both as
// i64. The caller frees the two.
//
// A block holds one line of JSON. If there is a body, a newline and the body's
// raw bytes follow. The JSON of an answer is an [Envelope].
const (
	ImportHTTP = "http" // [HTTPRequest] and body → [HTTPResponse] and body
	ImportFS   = "fs"   // [FSRequest] and content → [FSResponse] and content
	ImportLog  = "log"  // [LogRequest] → an empty object
)

// HTTPRequest is a request to an [Endpoint] of the manifest.
type HTTPRequest struct {
	Endpoint string `json:"endpoint"`
	// Method is in upper case.
	Method string `json:"method"`
	// URL is an escaped path below the endpoint's base URL, with any query, as
	// in "/servers?page=2". An absolute URL, such as a link to the next page,
	// must itself lie below the base URL.
	URL string `json:"url"`
	// Header may not hold credentials, or anything that steers the connection.
	Header map[string]string `json:"header,omitempty"`
	// Select, if set, has the host parse a 2xx reply. The body that the plugin
	// gets is then JSON that holds only what is selected.
	Select *Select `json:"select,omitempty"`
}

// HTTPResponse is the endpoint's reply, whatever its status. A request that got
// none is answered with an [Error] of class [ErrorRetry].
type HTTPResponse struct {
	Status int `json:"status"`
	// Header has names in lower case, and repeated values joined by ", ". It
	// holds no cookies.
	Header map[string]string `json:"header,omitempty"`
	// RetryAfterMS is the Retry-After header, in either of its forms, as a delay.
	RetryAfterMS int64 `json:"retry_after_ms,omitempty"`
	// Account is the ID of the account or project that the host logged in to, if
	// the scheme tells it: a project's at OpenStack, a vCenter's instance UUID, or the
	// namespace of a kubeconfig's context.
	Account string `json:"account,omitempty"`
	// Missing says that the cloud has none of [Endpoint.Catalog], so that nothing
	// was sent. No other member is set.
	Missing bool `json:"missing,omitempty"`
}

// FSOp is an operation on files.
type FSOp string

// The operations on files.
const (
	FSRead   FSOp = "read"
	FSWrite  FSOp = "write" // replaces the file atomically, and makes its folders
	FSList   FSOp = "list"
	FSRemove FSOp = "remove" // a file, or an empty folder
)

// FSRequest names a file by either Path or Handle.
type FSRequest struct {
	Op FSOp `json:"op"`
	// Path is relative to the plugin's own folder, which is itself ".". Its
	// separator is "/".
	Path string `json:"path,omitempty"`
	// Handle is the value of a key of type [TypeFile]. It can only be read.
	Handle string `json:"handle,omitempty"`
}

// FSResponse is the outcome of an [FSRequest].
type FSResponse struct {
	// Missing says that there is nothing at the path.
	Missing bool `json:"missing,omitempty"`
	// Entries are those of a listed folder, sorted by name.
	Entries []FSEntry `json:"entries,omitempty"`
}

// FSEntry is a file or a folder.
type FSEntry struct {
	Name string `json:"name"`
	Dir  bool   `json:"dir,omitempty"`
}

// LogLevel is the weight of a log message.
type LogLevel string

// The levels. The host treats one that it does not know as info.
const (
	LogDebug LogLevel = "debug"
	LogInfo  LogLevel = "info"
	LogWarn  LogLevel = "warn"
	LogError LogLevel = "error"
)

// LogRequest is one message for the user.
type LogRequest struct {
	Level   LogLevel `json:"level"`
	Message string   `json:"message"`
}
