//go:build e2e && linux

// Package team runs the CLI as a team does: with its state in a real MinIO or a real
// kube-apiserver, and its clusters in the simulator of Hetzner Cloud.
package team

import (
	"bytes"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/apiserver"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/minio"
	"github.com/slipway/slipway/internal/testcli"
)

const (
	bucket = "team"
	// patience ends a test that waits for something that never happens.
	patience = 5 * time.Minute
)

// site is what all the tests share.
type site struct {
	program, cache string
	s3             *minio.Server
	kube           *apiserver.Server
}

func TestE2ETeam(t *testing.T) {
	s := &site{program: testcli.Path(t), cache: t.TempDir(), s3: minio.Start(t), kube: apiserver.Start(t, apiserver.Options{})}
	s.s3.Bucket(t, bucket)
	// The plugin is compiled once, and not by twenty at a time.
	s.newCluster(t, "").run("plugin", "inspect")
	// Holders of short leases must not be starved by the many processes of the others.
	all(t, map[string]func(*testing.T){"killed": s.killedHolder, "paused": s.pausedHolder, "unconditional": s.unconditionalStore})
	all(t, map[string]func(*testing.T){"scripts": s.scripts, "twenty": s.twentyApplies, "killed_moves": s.killedMoves})
}

// all runs subtests at once, however few the processors, since they mostly wait for leases.
func all(t *testing.T, tests map[string]func(*testing.T)) {
	var group sync.WaitGroup
	for name, test := range tests {
		group.Go(func() { t.Run(name, test) })
	}
	group.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("this never happened: " + what)
		}
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newCloud() (cloud *hetznersim.Cloud, token string) {
	token = (rand.Text() + rand.Text() + rand.Text())[:64]
	return hetznersim.New(hetznersim.Options{Token: token}), token
}

// env is all but the cloud's endpoint, for a user whose files are in home.
func (s *site) env(home, token string) []string {
	return append(s.s3.Env(), "HOME="+home, "XDG_CACHE_HOME="+s.cache, "KUBECONFIG="+s.kube.Kubeconfig, "HCLOUD_TOKEN="+token)
}

func unique() string { return strings.ToLower(rand.Text()) }

func inS3() string { return "s3://" + bucket + "/" + unique() }

// cluster is a folder with a cluster file, and a cloud of its own.
type cluster struct {
	*site
	t          *testing.T
	dir, token string
	cloud      *hetznersim.Cloud

	mu       sync.Mutex
	requests []request
}

type request struct {
	from *process
	// line is the method and the path.
	line string
}

func (s *site) newCluster(t *testing.T, state string) *cluster {
	c := &cluster{site: s, t: t, dir: t.TempDir()}
	c.cloud, c.token = newCloud()
	c.writeFile(state, "")
	return c
}

func (c *cluster) writeFile(state, more string) {
	text := "name = 'demo'\nprovider = 'hetzner'\ncloud.location = 'fsn1'\n" + more
	if state != "" {
		text = "state = '" + state + "'\n" + text
	}
	check(c.t, os.WriteFile(filepath.Join(c.dir, "cluster.toml"), []byte(text), 0o644))
}

// seen returns the cloud's requests that start so.
func (c *cluster) seen(prefix string) []request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.requests), func(r request) bool { return !strings.HasPrefix(r.line, prefix) })
}

// awaitRequest waits until a process has sent the cloud a request that starts so.
func (c *cluster) awaitRequest(from *process, prefix string) {
	c.t.Helper()
	await(c.t, "a request "+prefix, func() bool {
		if said := from.said(); strings.Contains(said, "error: ") {
			c.t.Fatalf("it failed before %s:\n%s", prefix, said)
		}
		return slices.ContainsFunc(c.seen(prefix), func(r request) bool { return r.from == from })
	})
}

// process is one run of the CLI.
type process struct {
	*exec.Cmd
	t *testing.T

	mu  sync.Mutex
	out bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

// gate holds back the cloud's answers to requests that start so, which have taken effect by then.
type gate struct {
	prefix string
	open   chan struct{}
}

func (c *cluster) newGate(prefix string) (g gate, open func()) {
	g = gate{prefix, make(chan struct{})}
	return g, sync.OnceFunc(func() { close(g.open) })
}

// command gives each process its own door to the cloud, which tells whose a request is.
func (c *cluster) command(g gate, env []string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(c.t.Context(), c.program, args...), t: c.t}
	api := serve(c.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		c.cloud.ServeHTTP(answer, r)
		line := r.Method + " " + strings.TrimPrefix(r.URL.Path, hetznersim.BasePath)
		c.mu.Lock()
		c.requests = append(c.requests, request{p, line})
		c.mu.Unlock()
		if g.open != nil && strings.HasPrefix(line, g.prefix) {
			select {
			case <-g.open:
			case <-c.t.Context().Done():
			}
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // the process may be dead
	}))
	p.Dir, p.Stdout, p.Stderr = c.dir, p, p
	p.Env = slices.Concat(c.env(c.dir, c.token), []string{"HCLOUD_ENDPOINT=" + api + hetznersim.BasePath}, env)
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	check(p.t, p.Start())
	return p
}

func (p *process) succeeds() string {
	p.t.Helper()
	if err := p.Wait(); err != nil {
		p.t.Fatalf("%s: %v\n%s", p.Args[1:], err, p.said())
	}
	return p.said()
}

func (p *process) fails(want string) {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != 1 || !strings.Contains(p.said(), want) {
		p.t.Fatalf("%s: got %v, want a failure with %q\n%s", p.Args[1:], err, want, p.said())
	}
}

func (c *cluster) run(args ...string) string {
	c.t.Helper()
	return c.command(gate{}, nil, args...).start().succeeds()
}

var apply = []string{"apply", "--yes", "--until", "infra"}

// expectWhole requires that the cluster is as its file says, and that nothing was asked for twice.
func (c *cluster) expectWhole(servers int) {
	c.t.Helper()
	c.run("plan", "--until", "infra", "--detailed-exitcode")
	made := map[string]int{}
	for _, r := range c.seen("POST ") {
		made[r.line]++
	}
	if made["POST /servers"] != servers || made["POST /networks"] != 1 || made["POST /ssh_keys"] != 1 || made["POST /load_balancers"] != 1 {
		c.t.Errorf("the cloud was asked for %v, and has %v", made, c.cloud.Inventory())
	}
}
