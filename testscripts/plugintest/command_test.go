//go:build unix

package plugintest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway/slipway/internal/scaffold/acme/fake"
)

// The fixture stands for the plugins that others have built. If it stops working, mend the host.
const (
	fixture       = "testdata/abi-1.wasm"
	fixtureSHA256 = "13df819f5d57eb74463e673e6580cf0695d8e57129212901a5dbc93858d87b37"
)

func TestTheFixtureIsNeverRebuilt(t *testing.T) {
	wasm, err := os.ReadFile(fixture)
	check(t, err)
	if got := fmt.Sprintf("%x", sha256.Sum256(wasm)); got != fixtureSHA256 {
		t.Errorf("%s has changed; put it back, and add a newer module beside it", fixture)
	}
}

func TestPluginTest(t *testing.T) {
	b := newBench(t)
	for name, test := range map[string]func(*author){
		"the fixture passes":        (*author).requirePasses,
		"the fixture makes its own": makesACluster,
		"bad input":                 badInput,
		"interrupted":               interrupted,
		"hung up":                   hungUp,
		"its own witness":           ownWitness,
		"killed":                    killed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(b.author(t, fixture))
		})
	}
	t.Run("large pages prove nothing", func(t *testing.T) {
		t.Parallel()
		largePages(b.author(t, fixture, func(c *fake.Cloud) { c.PageSize = 11 }))
	})
	for _, m := range mistakes {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			a := b.author(t, m.build(t))
			m.expect(a)
			a.requireTidy()
		})
	}
}

// makesACluster judges the fixture by what the cloud holds.
func makesACluster(a *author) {
	const file = "name = 'demo'\nprovider = './plugin.wasm'\napi.load_balancer = 'none'\n"
	a.write("cluster.toml", file+"tags = {team = 'web', old = 'yes'}\n")
	a.run(0, "Acme Cloud — an example", "plugin", "install", "--yes")
	a.run(0, "", "apply", "--yes", "--until", "infra")
	a.write("cluster.toml", file+`tags = {team = 'Büro "7" \ 🚢'}`)
	a.run(0, "", "apply", "--yes", "--until", "infra")
	servers := a.cloud.Servers()
	if len(servers) != 1 || servers[0].Labels["team"] != `Büro "7" \ 🚢` || servers[0].Labels["old"] != "" || !strings.HasPrefix(servers[0].UserData, "#cloud-config\n") {
		a.t.Fatalf("the servers are %+v", servers)
	}
	a.run(0, fmt.Sprintf("https://%s:6443", servers[0].PublicIP), "endpoint")
}

func badInput(a *author) {
	a.test(1, `there is no scenario "05"; use one of 01-blocker`, "--run", "05")
	a.test(1, `--endpoint "iam=x" does not give .*with one of api`, "--endpoint", "iam=x")
	a.test(1, `has no base URL .*--endpoint api=`, "--endpoint", "ftp://127.0.0.1")
	a.test(1, `missing.wasm.*; build the plugin first`, "missing.wasm")
	a.test(1, `other.toml.*; write one with`, "-f", "other.toml")
	a.test(1, `give --machines at least that`, "--machines", "3")
	mute := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer mute.Close()
	a.test(1, `does not answer.*; start the cloud's fake`, "--endpoint", mute.URL)
	a.test(1, `(?s)0 passed, 0 failed, 1 not run.*the secret in \$ACME_TOKEN`, "--run", "drift")
	a.env = append(a.env, "ACME_TOKEN=wrong")
	a.test(1, `cannot list the cloud: plugin acme: observe`)
	a.env = append(a.env, "ACME_TOKEN=")
	a.test(1, `cannot list the cloud.*ACME_TOKEN`)
	a.write("cluster.toml", "provider = 'hetzner'\n")
	a.test(1, `is no local .wasm file`)
	a.test(1, `(?s)is not valid.*api.load_balancer`, "plugin.wasm")
	if n := a.writes.Load(); n > 0 {
		a.t.Errorf("there were %d writes", n)
	}
	a.requireTidy()
}

func largePages(a *author) {
	a.test(1, `19-pages was not run: no list of 10 machines took a second page`, "--run", "19-pages")
	a.test(0, `1 passed`, "--run", "19-pages", "--machines", "12")
	a.requireTidy()
}

// signalAtThirdWrite strikes when the network and both machines of 04-kill's first cluster exist.
func (a *author) signalAtThirdWrite(signal os.Signal) func(int, string) string {
	started := make(chan *os.Process, 1)
	a.onWrite.Store(new(func(n int32) {
		if n == 3 {
			_ = (<-started).Signal(signal) // the status tells
		}
	}))
	process, wait := a.start("plugin", "test", "--run", "04-kill")
	started <- process
	return wait
}

func interrupted(a *author) {
	a.signalAtThirdWrite(os.Interrupt)(1, `04-kill was not run: the suite was interrupted\s+0 passed, 0 failed`)
	a.requireTidy()
}

// hungUp sends SIGHUP at the third write, and again at the first deletion.
func hungUp(a *author) {
	started := make(chan *os.Process, 2)
	a.onWrite.Store(new(func(n int32) {
		if n == 3 || n == 4 {
			_ = (<-started).Signal(syscall.SIGHUP) // the status tells
		}
	}))
	process, wait := a.start("plugin", "test", "--run", "04-kill")
	started <- process
	started <- process
	wait(1, `the suite was interrupted`)
	a.requireTidy()
}

// ownWitness has a cloud whose answer to a creation does not name what it made.
func ownWitness(a *author) {
	terse := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		a.cloud.ServeHTTP(reply, r)
		body := reply.Body.Bytes()
		if r.Method == http.MethodPost {
			body = bytes.ReplaceAll(body, []byte(`"name"`), []byte(`"title"`))
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	}))
	defer terse.Close()
	a.test(0, `took the plugin's word for what exists`, "--run", "12-user-data", "--endpoint", terse.URL+"/v1")
	a.requireTidy()
}

func killed(a *author) {
	a.signalAtThirdWrite(os.Kill)(-1, "If this is killed, run `slipway destroy -f FILE` for each .*/tmp/slipway-test-\\d+/test-\\*/\\*/direct/cluster.toml")
	files, _ := filepath.Glob(filepath.Join(a.dir, "tmp/*/test-*/*/direct/cluster.toml"))
	if len(files) != 1 || len(a.cloud.Servers()) != 2 {
		a.t.Fatalf("there are %q, for %+v", files, a.cloud.Servers())
	}
	a.run(0, "is destroyed", "destroy", "--yes", "-f", files[0])
	check(a.t, os.RemoveAll(filepath.Join(a.dir, "tmp")))
	a.requireTidy()
}
