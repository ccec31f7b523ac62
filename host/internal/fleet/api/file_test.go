package api

import (
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var pieces = []string{"", "a", "B-9", " ", ".", `"`, "'", `"""`, `\`, "\n", "\r\n", "\t", "\x00", "\x1b", "\x7f", "#", "=", "[x]", "é", "\u2028", "\ufeff", "🚢", "1979-05-27", "true"}

func randomText(r *rand.Rand) (text string) {
	for range r.IntN(4) {
		text += pieces[r.IntN(len(pieces))]
	}
	return text
}

func randomTable(r *rand.Rand, depth int) map[string]any {
	table := map[string]any{}
	for range r.IntN(5) {
		table[cmp.Or(randomText(r), "key")] = randomValue(r, depth-1)
	}
	return table
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(7); {
	case kind == 0:
		return r.IntN(2) == 0
	case kind == 1:
		return []int64{0, -1, math.MaxInt64, math.MinInt64, r.Int64()}[r.IntN(5)]
	case kind == 2:
		return []float64{0.5, -1e-9, 1e300, r.Float64()}[r.IntN(4)]
	case kind == 3 || depth <= 0:
		return randomText(r)
	case kind == 4:
		return randomTable(r, depth)
	default:
		list := []any{}
		for range r.IntN(4) {
			if kind == 5 {
				list = append(list, randomTable(r, depth))
			} else {
				list = append(list, randomValue(r, depth-1))
			}
		}
		return list
	}
}

func TestASpecSurvivesJSONAndTOML(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		sent := &Cluster{ObjectMeta: metav1.ObjectMeta{Name: "object"}, File: randomTable(r, 4), Fleet: Fleet{Secret: randomText(r), Paused: true}}
		sent.File["name"] = randomText(r)
		object, err := sent.Encode()
		if err != nil {
			t.Fatal(err)
		}
		var stored unstructured.Unstructured
		if data, err := object.MarshalJSON(); err != nil || stored.UnmarshalJSON(data) != nil {
			t.Fatalf("seed %d: %s: %v", seed, data, err)
		}
		got, err := Decode(&stored)
		if err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("seed %d: sent %#v, and got %#v: %v", seed, sent, got, err)
		}
		text, err := got.TOML()
		if err != nil {
			t.Fatalf("seed %d: %#v: %v", seed, got.File, err)
		}
		if file, err := ParseFile(text); err != nil || !reflect.DeepEqual(file, sent.File) {
			t.Fatalf("seed %d: %#v became\n%s\nand then %#v: %v", seed, sent.File, text, file, err)
		}
	}
}

func TestTheNameDefaultsToTheObjects(t *testing.T) {
	c := &Cluster{ObjectMeta: metav1.ObjectMeta{Name: "prod"}, File: File{"provider": "hetzner"}, Fleet: Fleet{Paused: true}}
	if text, err := c.TOML(); err != nil || string(text) != "name = \"prod\"\nprovider = \"hetzner\"\n" || len(c.File) != 1 {
		t.Errorf("got %q, and the spec is now %v: %v", text, c.File, err)
	}
}

func TestWhatOnlyOneFormatHoldsIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[[a]]\nb = 1979-05-27": "a[0].b: Kubernetes cannot store a date",
		`"x.y" = [1, nan]`:      `"x.y"[1]: Kubernetes cannot store the number NaN`,
		`a."" = 1`:              `a."": a key cannot be empty`,
		"[fleet]":               "fleet: a cluster file has no such key",
	} {
		if _, err := ParseFile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	c := &Cluster{File: File{"workers": map[string]any{"general": nil}}}
	if _, err := c.TOML(); err == nil || !strings.Contains(err.Error(), "spec.workers.general: is null") {
		t.Errorf("got %v", err)
	}
}

func TestTheCRDHasEveryField(t *testing.T) {
	crd, err := CRD()
	if err != nil || crd.GetName() != Plural+"."+Group {
		t.Fatalf("got %q: %v", crd.GetName(), err)
	}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	var check func(typ reflect.Type, path ...string)
	check = func(typ reflect.Type, path ...string) {
		properties, _, _ := unstructured.NestedMap(versions[0].(map[string]any), append(path, "properties")...)
		if len(properties) != typ.NumField() {
			t.Errorf("%v has %d fields, and its schema %d", typ, typ.NumField(), len(properties))
		}
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if properties[name] == nil {
				t.Errorf("the API server would drop %v.%s", typ, field.Name)
			} else if field.Type.Kind() == reflect.Pointer {
				check(field.Type.Elem(), append(path, "properties", name)...)
			}
		}
	}
	check(reflect.TypeFor[Status](), "schema", "openAPIV3Schema", "properties", "status")
	check(reflect.TypeFor[Fleet](), "schema", "openAPIV3Schema", "properties", "spec", "properties", "fleet")
}
