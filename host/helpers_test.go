package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

func TestMain(m *testing.M) {
	// The user's own key and bundle stay out of it.
	key, err := age.GenerateX25519Identity()
	if err == nil {
		err = errors.Join(os.Setenv("SLIPWAY_KEY", key.String()), os.Unsetenv("SLIPWAY_BUNDLE"))
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

var (
	planInfra  = PlanOptions{Until: PhaseInfra}
	applyInfra = ApplyOptions{PlanOptions: planInfra}
)

type thing struct{ Labels, Spec map[string]string }

// site is a folder for one cluster, and a cloud for testdata/acme.
type site struct {
	*testing.T
	dir, url string
	// events is only read between calls.
	events []Event

	mu     sync.Mutex
	things map[string]map[string]thing
	writes []string
	mood   string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir(), things: map[string]map[string]thing{"vault": {}, "server": {}}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind, name, _ := strings.Cut(r.URL.Path[1:], "/")
	var err error
	switch {
	case kind == "mood":
		err = json.NewEncoder(w).Encode(s.mood)
	case r.Method == http.MethodGet:
		err = json.NewEncoder(w).Encode(s.things[kind])
	case r.Method == http.MethodPut:
		var t thing
		err = json.NewDecoder(r.Body).Decode(&t)
		s.things[kind][name] = t
	default:
		delete(s.things[kind], name)
	}
	if r.Method != http.MethodGet {
		s.writes = append(s.writes, r.Method+" "+r.URL.Path)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

// open writes a cluster file with the given tables, and opens it with a release
// of the plugin, such as "acme:1".
func (s *site) open(release, tables string) *Cluster {
	s.Helper()
	wasm, err := gobuild.Wasm("./host/testdata/acme").Build()
	s.check(err)
	const stamp = "stamp:acme:1"
	if count := bytes.Count(wasm, []byte(stamp)); count != 1 {
		s.Fatalf("the module has its stamp %d times", count)
	}
	path := filepath.Join(s.dir, "cluster.toml")
	s.check(os.WriteFile(path, fmt.Appendf(nil, "name = 'demo'\nprovider = 'acme'\n%s\n[endpoints]\napi = %q\n", tables, s.url), 0o600))
	cluster, err := Open(s.Context(), path, Options{
		OnEvent: func(event Event) { s.events = append(s.events, event) },
		module:  bytes.Replace(wasm, []byte(stamp), []byte("stamp:"+release), 1),
	})
	s.check(err)
	s.Cleanup(cluster.Close)
	return cluster
}

func (s *site) apply(c *Cluster) *Plan {
	s.Helper()
	plan, err := c.Apply(s.Context(), applyInfra)
	s.check(err)
	return plan
}

func (s *site) settled(c *Cluster) {
	s.Helper()
	plan, err := c.Plan(s.Context(), planInfra)
	s.check(err)
	if len(plan.Changes) > 0 {
		s.Fatalf("want no changes, got %s", s.json(plan))
	}
}

// refuses requires apply to fail with these words, and to change nothing.
func (s *site) refuses(c *Cluster, words ...string) error {
	s.Helper()
	before := s.snapshot()
	_, err := c.Apply(s.Context(), applyInfra)
	s.says(err, words...)
	if after := s.snapshot(); after != before {
		s.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	return err
}

func (s *site) snapshot() (text string) {
	state, err := os.ReadFile(filepath.Join(s.dir, ".slipway", "demo", "state.json"))
	if !errors.Is(err, fs.ErrNotExist) {
		s.check(err)
	}
	s.locked(func() { text = fmt.Sprintln(s.writes, string(state)) })
	return text
}

func (s *site) says(err error, words ...string) {
	s.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			s.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

func (s *site) json(plan *Plan) string {
	text, err := json.Marshal(plan)
	s.check(err)
	return string(text)
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}
