//go:build e2e && linux

// Package registry runs its scripts against the real docker-registry, oras and cosign, and the simulator of Hetzner Cloud.
package registry

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/testcli"
	"github.com/slipway/slipway/internal/testmodule"
	"github.com/slipway/slipway/internal/testregistry"
)

var tools = []string{"cosign==3.0.4", "oras==1.2.3"}

const password = `p'"$(x):@/`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestE2ERegistry(t *testing.T) {
	bin, programs := t.TempDir(), installTools(t)
	check(t, os.Symlink(testcli.Path(t), filepath.Join(bin, "slipway")))
	wasm, err := builtin.Plugin("hetzner")
	check(t, err)
	registry, cache := testregistry.Start(t, "me", password), t.TempDir()
	testscript.Run(t, testscript.Params{
		Dir: ".",
		Setup: func(env *testscript.Env) error {
			token := (rand.Text() + rand.Text() + rand.Text())[:64]
			cloud := hetznersim.New(hetznersim.Options{Token: token})
			api := httptest.NewServer(cloud)
			env.Defer(api.Close)
			// Whatever is not on loopback goes to this proxy, so a program that wanted a transparency log would fail.
			wall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
			env.Defer(wall.Close)
			env.Values["cloud"] = cloud
			env.Vars = append(env.Vars, "PATH="+strings.Join([]string{bin, programs, os.Getenv("PATH")}, ":"),
				"HOME="+env.WorkDir, "XDG_CACHE_HOME="+cache, "HTTPS_PROXY="+wall.URL, "HTTP_PROXY="+wall.URL, "COSIGN_PASSWORD=",
				"REGISTRY="+registry, "PASSWORD="+password, "HCLOUD_TOKEN="+token, "HCLOUD_ENDPOINT="+api.URL+hetznersim.BasePath)
			tiny := testmodule.Parrot(`{"result": {"abi": 1, "name": "tiny", "version": "1"}}`, abi.ExportDescribe, abi.ExportValidate)
			return errors.Join(os.WriteFile(filepath.Join(env.WorkDir, "plugin.wasm"), wasm, 0o644), os.WriteFile(filepath.Join(env.WorkDir, "tiny.wasm"), tiny, 0o644))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// inventory prints what the cloud has.
			"inventory": func(ts *testscript.TestScript, _ bool, _ []string) {
				_, _ = fmt.Fprint(ts.Stdout(), strings.Join(ts.Value("cloud").(*hetznersim.Cloud).Inventory(), "\n"))
			},
			// digest sets $DIGEST to the one in stdout.
			"digest": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("DIGEST", regexp.MustCompile(`sha256:\w{64}`).FindString(ts.ReadFile("stdout")))
			},
			// provider FILE REPOSITORY KEY writes a cluster file.
			"provider": func(ts *testscript.TestScript, _ bool, args []string) {
				text := fmt.Sprintf("name = 'demo'\nprovider = 'oci://%s/%s:1'\nprovider_key = %q\ncloud.location = 'fsn1'\n", registry, args[1], args[2])
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
			},
		},
	})
}

// installTools fetches cosign and oras from conda-forge, once, and returns their folder.
func installTools(t *testing.T) string {
	cache, err := os.UserCacheDir()
	check(t, err)
	dir := filepath.Join(cache, "slipway-dev", strings.ReplaceAll(strings.Join(tools, "-"), "==", "-"))
	check(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	lock := flock.New(dir + ".lock")
	check(t, lock.Lock())
	defer lock.Close()
	seal := filepath.Join(dir, ".complete")
	if _, err := os.Stat(seal); err != nil {
		cmd := exec.Command("micromamba", append([]string{"create", "--quiet", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, tools...)...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		check(t, os.WriteFile(seal, nil, 0o644))
	}
	return filepath.Join(dir, "bin")
}
