package sandbox

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/internal/builtin/gobuild"
)

// sharedCache lets the tests compile each Go plugin once.
var sharedCache string

func TestMain(m *testing.M) {
	var err error
	if sharedCache, err = os.MkdirTemp("", "sandbox-test-"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(sharedCache); err != nil {
		log.Fatal(err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t testing.TB, name string) []byte {
	t.Helper()
	wasm, err := gobuild.Wasm("./host/internal/sandbox/testdata/" + name).Build()
	must(t, err)
	return wasm
}

func load(t testing.TB, name string, options Options) *Module {
	t.Helper()
	options.CacheDir = sharedCache
	m, err := Compile(t.Context(), name, build(t, name), options)
	must(t, err)
	t.Cleanup(func() { must(t, m.Close(context.Background())) })
	return m
}

func bind(t testing.TB, m *Module, config capability.Config) *Plugin {
	t.Helper()
	config.Manifest = m.Manifest()
	caps, err := capability.New(config)
	must(t, err)
	t.Cleanup(caps.Close)
	return m.Open(caps)
}

// orders is a cluster that tells the rogue plugin what to do.
func orders(do, with string) abi.Cluster {
	text, _ := json.Marshal(with)
	return abi.Cluster{Cloud: abi.Values{"do": json.RawMessage(`"` + do + `"`), "with": text}}
}

// steer gives the rogue plugin orders through any export, and returns what it says.
func steer(ctx context.Context, p *Plugin, export, do, with string) (string, error) {
	out, err := call[struct{ Said string }](ctx, p, export, abi.ModelRequest{Cluster: orders(do, with)}, nil)
	return out.Said, err
}

func wantError(t *testing.T, err error, class abi.ErrorClass, parts ...string) *abi.Error {
	t.Helper()
	classed, ok := errors.AsType[*abi.Error](err)
	if !ok || classed.Class != class {
		t.Fatalf("got %v (%#v), want an error of class %s", err, classed, class)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	return classed
}

// wantCalls checks that the rogue plugin works, and how many calls the instance
// that answers has had, this one included.
func wantCalls(t *testing.T, p *Plugin, want string) {
	t.Helper()
	if got, err := steer(t.Context(), p, abi.ExportValidate, "count", ""); err != nil || got != want {
		t.Errorf("the next call gave %q, %v; want an instance's call number %s", got, err, want)
	}
}

// parrot assembles a tiny module whose exports all give the same answer.
func parrot(answer string, exports ...string) []byte {
	const i32, i64 = 0x7f, 0x7e
	sized := func(b []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(b))), b...) }
	section := func(id byte, items ...[]byte) []byte {
		return append([]byte{id}, sized(append([]byte{byte(len(items))}, slices.Concat(items...)...))...)
	}
	imported := func(name string, signature byte) []byte {
		return slices.Concat(sized([]byte("extism:host/env")), sized([]byte(name)), []byte{0, signature})
	}
	number := func(n int) []byte { return []byte{byte(n) | 0x80, byte(n >> 7)} } // signed LEB128, below 8192

	code := slices.Concat([]byte{1, 1, i64, 0x42}, number(len(answer)), []byte{0x10, 0, 0x21, 0}) // block = alloc(n)
	for i := range len(answer) {
		// store_u8(block+i, answer[i])
		code = slices.Concat(code, []byte{0x20, 0, 0x42}, number(i), []byte{0x7c, 0x41}, number(int(answer[i])), []byte{0x10, 1})
	}
	code = slices.Concat(code, []byte{0x20, 0, 0x42}, number(len(answer)), []byte{0x10, 2, 0x41, 0, 0x0b}) // output_set(block, n); 0
	var exported [][]byte
	for _, name := range exports {
		exported = append(exported, append(sized([]byte(name)), 0, 3))
	}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, []byte{0x60, 1, i64, 1, i64}, []byte{0x60, 2, i64, i32, 0}, []byte{0x60, 2, i64, i64, 0}, []byte{0x60, 0, 1, i32}),
		section(2, imported("alloc", 0), imported("store_u8", 1), imported("output_set", 2)),
		section(3, []byte{3}), section(7, exported...), section(10, sized(code)))
}

// describing is a module whose manifest has these members after the usual ones.
func describing(members string, exports ...string) []byte {
	return parrot(`{"result":{"abi":1,"name":"tiny","version":"1"`+members+`}}`, append([]string{"describe", "validate"}, exports...)...)
}
