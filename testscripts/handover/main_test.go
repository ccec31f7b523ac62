//go:build e2e && linux

// Package handover runs the built CLI's fleet image, install, adopt and release against the real
// docker-registry and kube-apiserver, and the simulator of Hetzner Cloud. No pod runs here.
package handover

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/apiserver"
)

// user is one person's computer.
type user struct {
	*testing.T
	program, dir string
	env          []string
}

// newUser needs the CLI of `make build`, since any other has no real agent to put in an image.
func newUser(t *testing.T, cache string, env ...string) *user {
	program := os.Getenv("SLIPWAY_BIN")
	if program == "" {
		t.Fatal("SLIPWAY_BIN is not set; run `make e2e`")
	}
	// Whatever is not on loopback goes to this proxy.
	wall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(wall.Close)
	dir := t.TempDir()
	return &user{t, program, dir, append([]string{
		"HOME=" + dir, "XDG_CACHE_HOME=" + cache, "HTTPS_PROXY=" + wall.URL, "HTTP_PROXY=" + wall.URL, "SLIPWAY_LEASE=3s", "AWS_EC2_METADATA_DISABLED=true",
	}, env...)}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), u.program, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// with returns the same user with more variables.
func (u *user) with(env ...string) *user {
	return &user{u.T, u.program, u.dir, slices.Concat(u.env, env)}
}

// run is given the arguments with spaces between them, and words that the output must have.
func (u *user) run(line string, words ...string) string {
	u.Helper()
	out, err := u.command(strings.Fields(line)...).CombinedOutput()
	if err != nil {
		u.Fatalf("slipway %s: %v\n%s", line, err, out)
	}
	holds(u.T, string(out), words...)
	return strings.TrimSpace(string(out))
}

func (u *user) fails(line string, words ...string) string {
	u.Helper()
	out, err := u.command(strings.Fields(line)...).CombinedOutput()
	if err == nil {
		u.Fatalf("slipway %s did not fail:\n%s", line, out)
	}
	holds(u.T, string(out), words...)
	return string(out)
}

func (u *user) write(name, text string) {
	u.Helper()
	check(u.T, os.MkdirAll(filepath.Dir(filepath.Join(u.dir, name)), 0o700))
	check(u.T, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600))
}

func (u *user) read(name string) string {
	u.Helper()
	data, err := os.ReadFile(filepath.Join(u.dir, name))
	check(u.T, err)
	return string(data)
}

// kubectl is an administrator's.
type kubectl struct {
	*testing.T
	*apiserver.Server
}

func (k kubectl) try(input string, args ...string) (string, error) {
	cmd := k.Kubectl(args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (k kubectl) feed(input, line string, more ...string) string {
	k.Helper()
	out, err := k.try(input, append(strings.Fields(line), more...)...)
	if err != nil {
		k.Fatalf("kubectl %s: %v\n%s", line, err, out)
	}
	return out
}

func (k kubectl) do(line string, more ...string) string {
	k.Helper()
	return k.feed("", line, more...)
}

func get[T any](k kubectl, line string) (object T) {
	k.Helper()
	check(k.T, json.Unmarshal([]byte(k.do("get -o json "+line)), &object))
	return object
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}

func lacks(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Errorf("%q is in:\n%s", word, text)
		}
	}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

// eventually calls missing until that says that nothing is.
func eventually(t *testing.T, missing func() string) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Second) {
		if what := missing(); what == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("gave up waiting: " + what)
		}
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
