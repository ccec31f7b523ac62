package abi

// Format is the syntax of a reply.
type Format string

// The formats that the host can parse.
const (
	FormatJSON Format = "json"
	FormatXML  Format = "xml"
)

// Select picks parts of a reply. It starts at the JSON document, or inside the
// XML document's root element.
type Select struct {
	Format Format `json:"format"`
	// Fields become the members of the object that the plugin gets.
	Fields map[string]Selector `json:"fields"`
}

// Selector makes one value. If nothing matches, its member is left out.
type Selector struct {
	// Path is names joined by "/", of JSON members or of XML elements without
	// their namespace. A step matches each element of a JSON list, and each XML
	// element of that name. "." stays in place. JSON's null is no match. In XML
	// "@type" is an attribute with no prefix, and "@xsi:type" is one with any.
	Path string `json:"path"`
	// List makes a list of all matches. Otherwise the first is taken.
	List bool `json:"list,omitempty"`
	// Key makes an object of all matches. It is the path, from a match, to the
	// member's name, and Value the path to its value, which is null if nothing is
	// there. List, Fields and Type then describe that value.
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
	// Fields makes an object of a match. Without it a match is taken whole if it
	// is JSON, and as its text if it is XML.
	Fields map[string]Selector `json:"fields,omitempty"`
	// Type turns XML text into a "number" or a "bool". Empty text is then no match.
	Type Scalar `json:"type,omitempty"`
}

// Scalar is what XML text is read as.
type Scalar string

// The scalars other than text.
const (
	SelectNumber Scalar = "number"
	SelectBool   Scalar = "bool"
)
