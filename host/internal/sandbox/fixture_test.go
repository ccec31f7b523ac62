package sandbox

import (
	"os"
	"reflect"
	"testing"

	"github.com/slipway/slipway/abi"
)

// The conformance suite calls the fixture's other exports, but boots no machine.
func TestTheFixtureBootstrapsAMachine(t *testing.T) {
	wasm, err := os.ReadFile("../../../testscripts/plugintest/testdata/abi-1.wasm")
	if err != nil {
		t.Fatal(err)
	}
	module, err := Compile(t.Context(), "fixture", wasm, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = module.Close(t.Context()) }()
	got, err := module.Open(nil).Bootstrap(t.Context(), abi.BootstrapRequest{
		Machine:   abi.Machine{Name: "prod-cp-x7k2m"},
		Resources: []abi.Resource{{Kind: "server", Outputs: abi.Values{"public_ip": []byte(`"203.0.113.7"`), "private_ip": []byte(`"10.0.0.2"`)}}},
	})
	want := abi.BootstrapResponse{SSH: abi.SSH{Address: "203.0.113.7:22", User: "root"}, NodeName: "prod-cp-x7k2m", NodeIP: "10.0.0.2"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
