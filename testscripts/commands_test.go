//go:build unix

package testscripts

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
)

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"await":     command(2, await),
	"capture":   command(2, capture),
	"cloud":     command(1, cloudCommand),
	"edit":      command(3, edit),
	"exits":     command(2, exits),
	"json":      command(0, compactJSON),
	"remember":  command(0, remember),
	"terminal":  command(1, terminal),
	"unchanged": command(0, unchanged),
}

func command(leastArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes no !, and at least %d arguments", leastArgs)
		}
		run(ts, args)
	}
}

// await PATTERN FILE waits until the file matches.
func await(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		text, err := os.ReadFile(ts.MkAbs(args[1]))
		if err == nil && pattern.Match(text) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match in %q (%v)", text, err)
		}
	}
}

// capture VARIABLE PATTERN sets the variable to the pattern's group in stdout.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) != 2 {
		ts.Fatalf("no match with one group")
	}
	ts.Setenv(args[0], match[1])
}

// edit FILE OLD NEW replaces text that the file has exactly once.
func edit(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if count := strings.Count(text, args[1]); count != 1 {
		ts.Fatalf("%s has that text %d times", args[0], count)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o644))
}

// exits STATUS COMMAND... runs a command that must fail with just that status.
func exits(ts *testscript.TestScript, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// json requires stdout to be one JSON value, and prints it again on one line.
func compactJSON(ts *testscript.TestScript, _ []string) {
	encoder := json.NewEncoder(ts.Stdout())
	encoder.SetEscapeHTML(false)
	ts.Check(encoder.Encode(json.RawMessage(ts.ReadFile("stdout"))))
}

// terminal COMMAND... runs a command with all its output on a terminal of 40
// columns, and prints what arrived there, whether or not the command succeeds.
func terminal(ts *testscript.TestScript, args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{programVariable, "WORK", "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "KUBECONFIG", "SLIPWAY_LOCAL_DIR", "TERM", "NO_COLOR"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 40})
	ts.Check(err)
	defer screen.Close()
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	text, _ := io.ReadAll(screen) // Linux ends it with an error
	_, _ = fmt.Fprint(ts.Stdout(), strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err := cmd.Wait(); err != nil {
		_, _ = fmt.Fprintln(ts.Stderr(), err)
	}
}

// remember notes the cloud, the state and the age key, for unchanged.
func remember(ts *testscript.TestScript, _ []string) { ts.Setenv("REMEMBERED", snapshot(ts)) }

// unchanged requires that none of those has changed since remember, and that the
// cloud has not even been asked to.
func unchanged(ts *testscript.TestScript, _ []string) {
	if was, now := ts.Getenv("REMEMBERED"), snapshot(ts); was != now {
		ts.Fatalf("before:\n%s\nnow:\n%s", was, now)
	}
}

func snapshot(ts *testscript.TestScript) string {
	var out strings.Builder
	cloudOf(ts).list(&out)
	fmt.Fprintln(&out, len(cloudOf(ts).writes()), "writes")
	ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && (entry.Name() == "state.json" || entry.Name() == "key.txt") {
			fmt.Fprintf(&out, "%s %x\n", path, sha256.Sum256([]byte(ts.ReadFile(path))))
		}
		return err
	}))
	return out.String()
}
