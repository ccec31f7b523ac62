package capability

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const soapNamespace = "http://schemas.xmlsoap.org/soap/envelope/"

var (
	xmlDeclaration = regexp.MustCompile(`(?i)^<\?xml\s+version=["']1\.0["'](\s+encoding=["']utf-8["'])?\s*\?>`)
	// closedObject names what lists sessions or keeps passwords: as a type, an ID or a step of a property's path.
	closedObject = regexp.MustCompile(`(?i)(^|[.:])(SessionManager|sessionList|currentSession|ha-sessionmgr|EventManager|OptionManager|VpxSettings|LicenseManager)($|[.\[])`)
	// bareOption is the path of a setting's value, which would come without the key by which user data is masked.
	bareOption = regexp.MustCompile(`(?is)(^|\.)extraConfig\s*(\[.*\]\s*)?\.`)
)

// readEnvelope returns the one method that a request calls. Whatever another parser might
// read otherwise is refused.
func readEnvelope(body []byte) (method string, err error) {
	if !utf8.Valid(body) {
		return "", errors.New("its body is not UTF-8")
	}
	decoder := xml.NewDecoder(bytes.NewReader(body[len(xmlDeclaration.Find(body)):]))
	var depth, outer int // outer counts the envelope, the body and the method
	var text []byte
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && method != "" {
			return method, nil
		} else if err != nil {
			return "", errors.New("its body is not a well-formed SOAP envelope with a method")
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth < 3 {
				if depth != outer || !fitsEnvelope(token, depth) {
					return "", fmt.Errorf("its envelope must hold only a body with one plain method, and has <%.63s>", token.Name.Local)
				}
				if outer++; outer == 3 {
					method = token.Name.Local
				}
			}
			if len(bytes.TrimSpace(text)) > 0 {
				return "", fmt.Errorf("it has text in front of <%.63s>, in the same element", token.Name.Local)
			}
			if slices.ContainsFunc(token.Attr, func(a xml.Attr) bool { return closedObject.MatchString(strings.TrimSpace(a.Value)) }) {
				return "", errMints
			}
			depth++
		case xml.EndElement:
			if whole := bytes.TrimSpace(text); closedObject.Match(whole) || token.Name.Local == "pathSet" && bareOption.Match(whole) {
				return "", errMints
			}
			depth, text = depth-1, text[:0]
		case xml.CharData:
			if text = append(text, token...); depth <= 3 && len(bytes.TrimSpace(token)) > 0 {
				return "", errors.New("its envelope has text outside the method's arguments")
			}
		default:
			return "", errors.New("its body may have no comment, DOCTYPE or processing instruction")
		}
	}
}

// fitsEnvelope allows no attribute but namespaces: xsi:type or href would put another element in this one's place.
func fitsEnvelope(element xml.StartElement, depth int) bool {
	if slices.ContainsFunc(element.Attr, func(a xml.Attr) bool { return a.Name.Space != "xmlns" && a.Name != xml.Name{Local: "xmlns"} }) {
		return false
	}
	if depth == 2 {
		return element.Name.Space == "urn:vim25" || element.Name.Space == "urn:vsan"
	}
	return element.Name == xml.Name{Space: soapNamespace, Local: []string{"Envelope", "Body"}[depth]}
}
