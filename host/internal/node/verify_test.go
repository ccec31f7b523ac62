//go:build linux

package node

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestALoginThatFallsSilentIsMadeAgain(t *testing.T) {
	machine, relay := newServer(t), listen(t)
	login := machine.login
	login.Address = relay.Addr().String()
	// Closing the relay's far end tells the near end nothing, as when power is lost.
	far := make(chan net.Conn, 2)
	go func() {
		for near, err := relay.Accept(); err == nil; near, err = relay.Accept() {
			conn := must(net.Dial("tcp", machine.login.Address))
			far <- conn
			go func() { _, _ = io.Copy(near, conn) }()
			go func() { _, _ = io.Copy(conn, near); _, _ = io.Copy(io.Discard, near) }()
		}
	}()
	gateway := NewGateway("the machine", func() Login { return login })
	defer gateway.Close()
	use := func(patience time.Duration, wantLogins int) {
		t.Helper()
		gateway.Verify(t.Context(), patience)
		_ = must(gateway.DialContext(t.Context(), "tcp", machine.login.Address)).Close()
		if len(machine.logins) != wantLogins {
			t.Fatalf("want %d logins, got %d", wantLogins, len(machine.logins))
		}
	}
	use(time.Minute, 1)
	use(time.Minute, 1)
	_ = (<-far).Close()
	use(10*time.Millisecond, 2)
}
