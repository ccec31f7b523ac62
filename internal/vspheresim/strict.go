package vspheresim

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
	vimxml "github.com/vmware/govmomi/vim25/xml"
)

// check refuses what govmomi's simulator would overlook, and a vCenter would not.
func check(r *http.Request, body []byte) error {
	switch {
	case len(body) == 0:
		return nil
	case strings.HasPrefix(r.URL.Path, "/rest/"):
		return checkREST(r, body)
	}
	return checkSOAP(r.URL.Path, body)
}

// checkSOAP decodes a call into govmomi's types, which are made from vSphere's schema,
// and encodes it again. Whatever is unknown, missing or out of order then differs.
func checkSOAP(path string, body []byte) error {
	method, err := simulator.UnmarshalBody(types.TypeFunc(), body)
	if err != nil {
		return err
	}
	space := map[string]string{"/sdk": "urn:vim25", "/vsanHealth": "urn:vsan"}[path]
	var again bytes.Buffer
	if err := vimxml.NewEncoder(&again).EncodeElement(method.Body, vimxml.StartElement{Name: vimxml.Name{Space: space, Local: method.Name}}); err != nil {
		return err
	}
	got, err := outline(body, method.Name)
	if err != nil {
		return err
	}
	want, err := outline(again.Bytes(), method.Name)
	if err != nil {
		return err
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("%s has %.200s where govmomi has %.200s", method.Name, got[i], want[i])
		}
	}
	return nil
}

// outline lists the tags and texts of the first element that has a name, free of prefixes.
func outline(document []byte, name string) (lines []string, err error) {
	decoder, depth := xml.NewDecoder(bytes.NewReader(document)), 0
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch t := token.(type) {
		case xml.StartElement:
			if depth == 0 && t.Name.Local != name {
				continue
			}
			depth++
			var attributes []string
			for _, a := range t.Attr {
				if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" {
					attributes = append(attributes, fmt.Sprintf(" {%s}%s=%q", a.Name.Space, a.Name.Local, a.Value))
				}
			}
			slices.Sort(attributes)
			lines = append(lines, "<{"+t.Name.Space+"}"+t.Name.Local+strings.Join(attributes, "")+">")
		case xml.CharData:
			if text := string(bytes.TrimSpace(t)); depth > 0 && text != "" {
				lines = append(lines, text)
			}
		case xml.EndElement:
			if depth == 0 {
				continue
			}
			lines = append(lines, "</"+t.Name.Local+">")
			if depth--; depth == 0 {
				return lines, nil
			}
		}
	}
}

func checkREST(r *http.Request, body []byte) error {
	type object struct {
		Type string `json:"type"`
		ID   string `json:"id"`
	}
	var into any
	switch call := Call(r, body); {
	case strings.HasSuffix(call, "/category"):
		into = &struct {
			Spec tags.Category `json:"create_spec"`
		}{}
	case strings.HasSuffix(call, "/tag"):
		into = &struct {
			Spec tags.Tag `json:"create_spec"`
		}{}
	default: // govmomi does not export the types of associations
		into = &struct {
			Object   object   `json:"object_id"`
			Objects  []object `json:"object_ids"`
			Tags     []string `json:"tag_ids"`
			Category string   `json:"category_id"`
		}{}
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
