package selection

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

type fields = map[string]abi.Selector

func run(format abi.Format, text string, wanted fields) (string, error) {
	query, err := Compile(abi.Select{Format: format, Fields: wanted})
	if err != nil {
		return "", err
	}
	document, err := Parse(format, []byte(text))
	if err != nil {
		return "", err
	}
	out, err := query.Apply(document)
	return string(out), err
}

const (
	servers = `{"servers": [{"id": 9007199254740993, "labels": {"a": "b"}, "nets": [{"ip": "1"}, {"ip": "2"}]}, {"id": 2, "nets": []}], "next": null}`
	vpcs    = "\ufeff" + `<?xml version="1.0" encoding="UTF-8"?>
<Reply xmlns="urn:a" xmlns:x="urn:x">
	<set>
		<item><x:id>a&amp;<![CDATA[<b>]]></x:id><size> +08 </size><main>true</main><tags><item><k>team</k><v>web</v></item><item><k>bare</k></item></tags></item>
		<item><id>c</id><!-- none --><size/></item>
	</set>
</Reply>`
)

func TestExamples(t *testing.T) {
	for _, c := range []struct {
		format   abi.Format
		text     string
		selector abi.Selector
		want     string
	}{
		{"json", servers, abi.Selector{Path: "servers/id"}, `9007199254740993`},
		{"json", servers, abi.Selector{Path: "servers/nets/ip", List: true}, `["1","2"]`},
		{"json", servers, abi.Selector{Path: "servers", List: true, Fields: fields{"l": {Path: "labels"}}}, `[{"l":{"a":"b"}},{}]`},
		{"json", servers, abi.Selector{Path: "servers", Key: "id", Value: "nets/ip", List: true}, `{"9007199254740993":["1","2"],"2":null}`},
		{"json", servers, abi.Selector{Path: "next"}, ""},
		{"json", servers, abi.Selector{Path: "Servers", List: true}, ""},
		{"json", `[1, null, 2]`, abi.Selector{Path: ".", List: true}, `[1,2]`},
		{"xml", vpcs, abi.Selector{Path: "set/item/id", List: true}, `["a\u0026\u003cb\u003e","c"]`},
		{"xml", vpcs, abi.Selector{Path: "set/item/size", List: true, Type: abi.SelectNumber}, `[8]`},
		{"xml", vpcs, abi.Selector{Path: "set/item/main", Type: abi.SelectBool}, `true`},
		{"xml", vpcs, abi.Selector{Path: "set/item/tags/item", Key: "k", Value: "v"}, `{"team":"web","bare":null}`},
		{"xml", vpcs, abi.Selector{Path: "Reply/set"}, ""},
	} {
		want := "{}"
		if c.want != "" {
			want = `{"v":` + c.want + `}`
		}
		if got, err := run(c.format, c.text, fields{"v": c.selector}); got != want {
			t.Errorf("%+v gave %s (%v), want %s", c.selector, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	one := fields{"v": {Path: "a"}}
	deep, many, copies := one, fields{}, fields{}
	for range maxDepth {
		deep = fields{"v": {Path: ".", Fields: deep}}
	}
	for i := range maxSelectors + 1 {
		many[fmt.Sprint(i)], copies[fmt.Sprint(i%40)] = one["v"], one["v"]
	}
	for _, c := range []struct {
		format abi.Format
		text   string
		fields fields
		want   string
		limit  bool
	}{
		{"json", "{}", fields{"v": {Path: "a//b"}}, "v: the path", false},
		{"json", "{}", fields{"v": {Path: "a", Key: "k"}}, `the path ""`, false},
		{"json", "{}", fields{"v": {Path: "a", Type: "date"}}, `the type "date"`, false},
		{"json", "{}", deep, "nested 16 deep", false},
		{"json", "{}", many, "1000 selectors", false},
		{"json", "{}{}", one, "something follows", false},
		{"xml", "", one, "one root element", false},
		{"xml", "<r/><r/>", one, "one root element", false},
		{"xml", "<r><a>cut", one, "unexpected EOF", false},
		{"xml", "<r><a></r></a>", one, "closes nothing", false},
		{"xml", `<!DOCTYPE r [<!ENTITY e "text">]><r><a>&e;</a></r>`, one, "invalid character entity", false},
		{"xml", "<r><a>NaN</a></r>", fields{"v": {Path: "a", Type: abi.SelectNumber}}, `a is "NaN", which is not a number`, false},
		{"json", strings.Repeat("[", maxNesting+1), one, "nested more than 64", true},
		{"xml", strings.Repeat("<a>", maxNesting+1), one, "nested more than 64", true},
		{"json", "[" + strings.Repeat("0,", maxValues) + "0]", one, "more than 1000000 values", true},
		{"json", `{"a": "` + strings.Repeat("x", 1<<20) + `"}`, copies, "more than 32 MiB", true},
	} {
		if _, err := run(c.format, c.text, c.fields); !strings.Contains(fmt.Sprint(err), c.want) || errors.Is(err, ErrLimit) != c.limit {
			t.Errorf("%.50s gave %v, want %q", c.text, err, c.want)
		}
	}
}

// fuzz hands check the result of whatever is accepted.
func fuzz(f *testing.F, format abi.Format, check func(t *testing.T, text string, wanted fields, got string)) {
	f.Fuzz(func(t *testing.T, text, selectors string) {
		var wanted fields
		if json.Unmarshal([]byte(selectors), &wanted) != nil {
			return
		}
		if got, err := run(format, text, wanted); err == nil {
			check(t, text, wanted, got)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(servers, `{"s": {"path": "servers", "list": true, "fields": {"ip": {"path": "nets/ip"}}}}`)
	f.Add(`[[{"a": "[\"", "b": [[1], 2]}]]`, `{"m": {"path": "./.", "key": "a", "value": "b", "list": true}}`)
	fuzz(f, abi.FormatJSON, func(t *testing.T, text string, wanted fields, got string) {
		wantSame(t, text, wanted, got, naiveObject(decode(t, strings.TrimPrefix(text, "\ufeff")), wanted))
	})
}

func FuzzXML(f *testing.F) {
	f.Add(vpcs, `{"s": {"path": "set/item", "list": true, "fields": {"n": {"path": "size", "type": "number"}}}}`)
	f.Add(vpcs, `{"t": {"path": "set/item/tags/item", "key": "k", "value": "v"}}`)
	fuzz(f, abi.FormatXML, func(t *testing.T, text string, wanted fields, got string) {
		if _, ok := decode(t, got).(map[string]any); !ok {
			t.Errorf("%s gave %s", text, got)
		}
		// The naive functions know neither attributes nor types, and encoding/xml also matches prefixes.
		var root parsedTag
		if selectors, _ := json.Marshal(wanted); !bytes.Contains(selectors, []byte("@")) && !bytes.Contains(selectors, []byte(`"type":`)) && xml.Unmarshal([]byte(text), &root) == nil {
			wantSame(t, text, wanted, got, naiveObject(root.tag(), wanted))
		}
	})
}

// parsedTag is an element as encoding/xml reads it.
type parsedTag struct {
	XMLName  xml.Name
	Text     string      `xml:",chardata"`
	Children []parsedTag `xml:",any"`
}

func (p parsedTag) tag() *tag {
	made := &tag{XMLName: p.XMLName, Text: p.Text}
	for _, child := range p.Children {
		made.Text, made.Children = "", append(made.Children, child.tag())
	}
	return made
}
