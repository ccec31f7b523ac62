//go:build e2e && linux

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/testproxy"
)

func init() { commands["publish"], commands["newcomer"] = cmdPublish, cmdNewcomer }

// cmdPublish is `publish VERSION`. It puts the checkout's files, committed or not, where Slipway is installed
// from: under that tag in the git repository $ORIGIN, and in the first of the folders of $GOPROXY. The second is
// this computer's module cache, for the dependencies. Of the rest of the computer, Go gets only the build cache.
func cmdPublish(ts *testscript.TestScript, _ bool, args []string) {
	const checkout = "../.."
	proxy, origin := ts.MkAbs("proxy"), ts.MkAbs("origin")
	ts.Check(testproxy.Publish(checkout, args[0], proxy))

	files, err := testproxy.Files(checkout)
	ts.Check(err)
	copier := exec.Command("cp", append([]string{"--parents", "--target-directory", origin, "--"}, files...)...)
	copier.Dir, copier.Stderr = checkout, ts.Stderr()
	ts.Check(os.Mkdir(origin, 0o755))
	ts.Check(copier.Run())
	for _, step := range [][]string{{"init"}, {"add", "--all"}, {"commit", "--quiet", "--message", "Release"}, {"tag", args[0]}} {
		ts.Check(ts.Exec("git", append([]string{"-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.com"}, step...)...))
	}

	goEnv := func(name string) string {
		value, err := exec.Command("go", "env", name).Output()
		ts.Check(err)
		return strings.TrimSpace(string(value))
	}
	// Under sudo, the modules are in the cache of whoever ran make.
	modules := filepath.Join(cmp.Or(os.Getenv("SLIPWAY_MODULES"), goEnv("GOMODCACHE")), "cache", "download")
	for name, value := range map[string]string{
		"ORIGIN": "file://" + origin, "GOPROXY": "file://" + proxy + ",file://" + modules, "GOSUMDB": "off", "GOCACHE": goEnv("GOCACHE"),
		"ARCH": runtime.GOARCH,
	} {
		ts.Setenv(name, value)
	}
}

// cmdNewcomer is `newcomer NAME FOLDER`. It moves to a new, empty home folder of that name, and
// puts FOLDER, which is relative to that, first on PATH.
func cmdNewcomer(ts *testscript.TestScript, _ bool, args []string) {
	home := filepath.Join(ts.Getenv("WORK"), args[0])
	ts.Check(os.Mkdir(home, 0o700))
	ts.Check(ts.Chdir(home))
	ts.Setenv("HOME", home)
	ts.Setenv("PATH", filepath.Join(home, args[1])+":"+ts.Getenv("PATH"))
}
