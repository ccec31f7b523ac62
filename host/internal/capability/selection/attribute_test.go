package selection

import (
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestAttributes(t *testing.T) {
	document, err := Parse(abi.FormatXML, []byte(`<r xmlns:type="urn:a"><val type="Folder" i:type="Reference" n="7">group-1</val><val xsi:type="Text"><type>child</type></val></r>`))
	if err != nil {
		t.Fatal(err)
	}
	query, err := Compile(abi.Select{Format: abi.FormatXML, Fields: map[string]abi.Selector{
		"plain": {Path: "val/@type", List: true}, "byType": {Path: "val", Key: "@xsi:type", Value: "."},
		"number": {Path: "val/@n", Type: abi.SelectNumber}, "namespace": {Path: "@xsi:type"}, "child": {Path: "val/type"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"byType":{"Reference":"group-1","Text":""},"child":"child","number":7,"plain":["Folder"]}`
	if got, err := query.Apply(document); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
