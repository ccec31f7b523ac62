package testregistry

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// Start runs the real docker-registry over plain http, for one user alone, and returns its host and port.
func Start(t *testing.T, user, password string) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(free.Close())
	address, dir := free.Addr().String(), t.TempDir()
	hashed, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	settings := fmt.Appendf(nil, "{version: 0.1, storage: {filesystem: {rootdirectory: data}}, http: {addr: %q}, auth: {htpasswd: {realm: test, path: users}}}", address)
	check(errors.Join(err, os.WriteFile(filepath.Join(dir, "users"), append([]byte(user+":"), hashed...), 0o600), os.WriteFile(filepath.Join(dir, "config.yml"), settings, 0o600)))
	server := exec.CommandContext(t.Context(), "docker-registry", "serve", "config.yml")
	server.Dir = dir
	check(server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			check(conn.Close())
			return address
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
