package provision

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

// A cloud, or a state that the tenant has edited, may give any address.
func TestATenantsMachinesAreNotAtClosedAddresses(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	defer server.Close()
	address := server.Listener.Addr().String()

	s := &state.State{Secrets: &state.Secrets{}}
	var err error
	if s.Secrets.PKI, err = pki.New(time.Now()); err == nil {
		s.Secrets.SSH, err = pki.NewSSHKey()
	}
	if err != nil {
		t.Fatal(err)
	}
	worker := &state.Machine{}
	for _, private := range []bool{false, true} {
		if s.Endpoint.Private = private; private {
			s.Roster.Machines = []*state.Machine{{Machine: abi.Machine{Role: abi.RoleBastion}, SSH: abi.SSH{Address: address}}}
		}
		tunnels := NewTunnels(outside.Confined(nil, outside.Rules{}), func(read func(*state.State)) { read(s) })
		if _, err := node.Dial(t.Context(), tunnels.Login(worker, abi.SSH{Address: address}, s.Secrets.SSH)); !outside.Refused(err) {
			t.Errorf("private is %v, and SSH gave %v", private, err)
		}
		_, client, err := tunnels.Admin(address, time.Hour)
		if err == nil {
			err = client.Ready(t.Context())
		}
		if !outside.Refused(err) {
			t.Errorf("private is %v, and the API server gave %v", private, err)
		}
		tunnels.Close()
	}
	if connections.Load() > 0 {
		t.Error("a connection was made")
	}
}
