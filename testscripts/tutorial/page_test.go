//go:build e2e && unix

package tutorial

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

type pageKey struct{}

var (
	fenced   = regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$")
	loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

// followPage runs each sh block of the tutorial, with free ports in the place of its own. Each line
// of a text block must be in the output of the block before it. All output goes to stdout.
func followPage(ts *testscript.TestScript, _ bool, _ []string) {
	free := map[string]string{}
	page := loopback.ReplaceAllStringFunc(ts.Value(pageKey{}).(string), func(address string) string {
		if free[address] == "" {
			free[address] = freeAddress(ts)
		}
		return free[address]
	})
	var said string
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			said = runBlock(ts, block[2])
			_, err := ts.Stdout().Write([]byte("$ " + block[2] + said))
			ts.Check(err)
			continue
		}
		for line := range strings.Lines(block[2]) {
			if !strings.Contains(said, strings.TrimSpace(line)) {
				ts.Fatalf("the page promises %q, which is not in the output", line)
			}
		}
	}
}

func freeAddress(ts *testscript.TestScript) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	defer func() { ts.Check(listener.Close()) }()
	return listener.Addr().String()
}

// runBlock runs commands in the folder and the environment that the last block left. If they end
// by starting a server, it waits for that to listen at the address that they name.
func runBlock(ts *testscript.TestScript, commands string) string {
	if _, err := os.Stat(ts.MkAbs(".shell")); err != nil {
		ts.Check(ts.Exec("sh", "-c", "export -p > .shell"))
	}
	// A file, since a pipe would be held open by a server.
	log, err := os.CreateTemp(ts.MkAbs("."), ".output")
	ts.Check(err)
	defer func() { ts.Check(log.Close()) }()

	cmd := exec.Command("sh", "-ec", ". ./.shell; cd \"${LAST_FOLDER:-.}\"\n"+commands+`export LAST_FOLDER="$PWD"; export -p > "$WORK/.shell"`)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), []string{}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Run(); err != nil {
		ts.Fatalf("%s%s%v", commands, ts.ReadFile(log.Name()), err)
	}
	if strings.HasSuffix(commands, "&\n") {
		ts.Defer(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			conn, err := net.Dial("tcp", loopback.FindString(commands))
			if err == nil {
				ts.Check(conn.Close())
				break
			} else if time.Now().After(deadline) {
				ts.Fatalf("%s%s%v", commands, ts.ReadFile(log.Name()), err)
			}
		}
	}
	return ts.ReadFile(log.Name())
}
