//go:build linux

package node

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// The script only reads, so it can be given this computer's own kernel.
func TestInspectingARealSystem(t *testing.T) {
	s := newServer(t)
	udp := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer udp.Close()
	conn := s.dial(t)
	found := must(conn.Inspect(t.Context()))

	for _, port := range []string{must(net.ResolveTCPAddr("tcp", s.login.Address)).String() + "/tcp", udp.LocalAddr().String() + "/udp"} {
		if port = strings.TrimPrefix(port, "127.0.0.1:"); !slices.Contains(found.Ports, port) {
			t.Errorf("%s is not among %q", port, found.Ports)
		}
	}
	if port := fmt.Sprint(conn.client.LocalAddr().(*net.TCPAddr).Port, "/tcp"); slices.Contains(found.Ports, port) {
		t.Errorf("%s is a client's, and counts as in use", port)
	}
	var own []string
	for _, address := range must(net.InterfaceAddrs()) {
		own = append(own, address.(*net.IPNet).IP.String())
	}
	for _, address := range found.Addresses {
		if !slices.Contains(own, address.String()) {
			t.Errorf("%s is none of %q", address, own)
		}
	}
	boot := strings.TrimSpace(string(must(os.ReadFile("/proc/sys/kernel/random/boot_id"))))
	if !strings.HasPrefix(found.Identity, boot+" net:[") || found.Skew != 0 || found.Processors == 0 || found.MemoryMB == 0 || !strings.Contains(found.Release, "ID=") {
		t.Errorf("got %+v", found)
	}
}

func TestASlowAnswerIsNoSkew(t *testing.T) {
	began, ended := time.Unix(1000, 0), time.Unix(1060, 0)
	for clock, want := range map[int]time.Duration{1000: 0, 1030: 0, 1060: 0, 1100: 40 * time.Second, 899: -100 * time.Second} {
		if found := must(parseInspection(fmt.Sprintf("Welcome!\ntime %d\n", clock), began, ended)); found.Skew != want {
			t.Errorf("at %d: got %s, want %s", clock, found.Skew, want)
		}
	}
	if _, err := parseInspection("Please login as the user \"ubuntu\".\n", began, ended); err == nil {
		t.Error("a forced command passed for the checks")
	}
}

// What it prints would be taken for part of the mark, and a reset would pass the server over.
func TestALoginThatPrintsIsRefused(t *testing.T) {
	s := newServer(t)
	s.login.User = "admin"
	s.program(t, "sudo", `echo Welcome to the rack; shift 2; exec "$@"`)
	_, err := s.dial(t).Inspect(t.Context())
	if _, refused := errors.AsType[Refusal](err); !refused || !strings.Contains(err.Error(), `"Welcome to the rack"`) {
		t.Errorf("got %v", err)
	}
}
