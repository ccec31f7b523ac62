package sdk_test

import (
	"net"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func TestHostPortAgreesWithPackageNet(t *testing.T) {
	for _, host := range []string{"example.com", "192.0.2.1", "2001:db8::1", "::", "::ffff:192.0.2.1", "fe80::1%eth0"} {
		if got, want := sdk.HostPort(host, 22), net.JoinHostPort(host, "22"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := sdk.HostPort("[2001:db8::1]", 22); got != "[2001:db8::1]:22" {
		t.Errorf("an address in brackets gave %s", got)
	}
}

func TestFirstControlPlane(t *testing.T) {
	req := abi.EndpointRequest{Resources: []abi.Resource{{Kind: "network", Name: "net"}, {Kind: "server", Name: "a"}, {Kind: "server", Name: "b"}}}
	if name, err := sdk.FirstControlPlane(req, "server"); name != "a" || err != nil {
		t.Errorf("got %q, %v", name, err)
	}
	if name, err := sdk.FirstControlPlane(req, "vm"); err == nil {
		t.Errorf("with no machine, got %q", name)
	}
}
