//go:build unix

package testscripts

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/slipway/slipway/internal/hardship"
)

const (
	programVariable = "SCRIPT_PROGRAM"
	nobody          = 65534
)

// warm compiles the plugins that many scripts use, so that the scripts do not all compile at once.
func warm(t *testing.T, program, cache string) {
	check(t, os.Mkdir(cache, 0o700))
	for _, name := range []string{"local", "baremetal"} {
		cmd := exec.Command("slipway", "plugin", "inspect", name)
		cmd.Dir, cmd.Env = cache, []string{programVariable + "=" + program, "WORK=" + cache, "XDG_CACHE_HOME=" + cache}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
}

// launch is the scripts' `slipway`. It becomes the real one, after giving up root
// so that no script can start a real machine.
func launch() {
	var err error
	if os.Geteuid() == 0 {
		err = filepath.WalkDir(os.Getenv("WORK"), func(path string, _ os.DirEntry, _ error) error {
			if err := os.Lchown(path, nobody, nobody); !errors.Is(err, os.ErrNotExist) {
				return err
			}
			return nil // another slipway has just removed it
		})
		err = errors.Join(err, syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
	}
	if err == nil {
		err = hardship.Exec(os.Getenv(programVariable), os.Args)
	}
	fmt.Fprintln(os.Stderr, "starting slipway without root:", err)
	os.Exit(125)
}
