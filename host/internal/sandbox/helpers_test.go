package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/internal/builtin/gobuild"
	"github.com/slipway/slipway/internal/testmodule"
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
	config.Manifest, config.World = m.Manifest(), outside.Computer()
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

var parrot = testmodule.Parrot

// describing is a module whose manifest has these members after the usual ones.
func describing(members string, exports ...string) []byte {
	return parrot(`{"result":{"abi":1,"name":"tiny","version":"1"`+members+`}}`, append([]string{"describe", "validate"}, exports...)...)
}
