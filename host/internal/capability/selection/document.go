package selection

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/abi"
)

var (
	errDeep = fmt.Errorf("%w: it is nested more than %d deep", ErrLimit, maxNesting)
	errMany = fmt.Errorf("%w: it has more than %d values", ErrLimit, maxValues)
)

// Document is a parsed reply. It is safe for concurrent use.
type Document struct{ root node }

// node is an *element, or a value as encoding/json decodes it.
type node = any

type element struct {
	name, text string
	children   []*element
	// attributes are named as a path names them.
	attributes []*element
}

// Parse reads a whole document.
func Parse(format abi.Format, text []byte) (*Document, error) {
	parse := parseJSON
	if format == abi.FormatXML {
		parse = parseXML
	}
	root, err := parse(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return nil, err
	}
	return &Document{root}, nil
}

func parseJSON(text []byte) (root node, err error) {
	if err := measureJSON(text); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // an ID may have more digits than a float keeps
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows the document")
	}
	return root, nil
}

// measureJSON applies the limits before memory is spent.
func measureJSON(text []byte) error {
	depth, values, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			values++
			if depth++; depth > maxNesting {
				return errDeep
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
	}
	if values > maxValues {
		return errMany
	}
	return nil
}

func parseXML(text []byte) (node, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	top := &element{}
	open := []*element{top}
	var chars []byte // since the last tag
	for count := 0; ; {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		current := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if count += 1 + len(token.Attr); count > maxValues {
				return nil, errMany
			} else if len(open) > maxNesting {
				return nil, errDeep
			}
			child := &element{name: token.Name.Local, attributes: attributesOf(token)}
			current.children = append(current.children, child)
			open, chars = append(open, child), chars[:0]
		case xml.CharData:
			chars = append(chars, token...)
		case xml.EndElement:
			if current == top || current.name != token.Name.Local {
				return nil, fmt.Errorf("</%.63s> closes nothing", token.Name.Local)
			}
			if current.children == nil {
				current.text = string(chars)
			}
			open = open[:len(open)-1]
		}
	}
	switch {
	case len(open) > 1:
		return nil, io.ErrUnexpectedEOF
	case len(top.children) != 1:
		return nil, errors.New("it needs exactly one root element")
	case strings.EqualFold(top.children[0].name, "html"):
		// A proxy's page would otherwise read as a list with nothing in it.
		return nil, errors.New("it is a web page")
	}
	return top.children[0], nil
}

// attributesOf takes any prefix for xsi, which is the one that SOAP uses, under several names.
func attributesOf(start xml.StartElement) (attributes []*element) {
	for _, a := range start.Attr {
		switch {
		case a.Name.Space == "":
			attributes = append(attributes, &element{name: "@" + a.Name.Local, text: a.Value})
		case a.Name.Space != "xmlns":
			attributes = append(attributes, &element{name: "@xsi:" + a.Name.Local, text: a.Value})
		}
	}
	return attributes
}
