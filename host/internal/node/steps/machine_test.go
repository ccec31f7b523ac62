//go:build unix

package steps

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// fake stands in for every program. It answers questions from files in the root,
// records the calls that change something, and then runs the program's hook.
const fake = `
name=${0##*/}
cd "$ROOT" || exit
case "$name $*" in
"systemctl is-active"*) test -s active; exit ;;
"systemctl is-enabled"*) test -s enabled; exit ;;
dpkg-query*) test -s installed && echo installed; exit ;;
"rpm --query --whatprovides -- iproute iptables-nft kmod") test -s installed; exit ;;
"rpm --query"*) exit 1 ;;
"ctr "*list*) test -s imported && echo example.com/pause:1; exit ;;
"systemctl list-jobs"*) test -s booting && echo "7 cloud-final.service start waiting"; exit ;;
"getent passwd -- admin") echo "admin:x:$OWNER::/home/admin:/bin/sh"; exit ;;
getent*) exit 2 ;;
journalctl*) echo "the journal's last line"; exit ;;
probe*) test -s configured; exit ;;
esac
echo "$name $*" >>calls
if [ -s "hook-$name" ]; then . "./hook-$name"; fi
case "$name $*" in
"systemctl restart"*) echo y >active ;;
"systemctl enable"*) echo y >enabled ;;
"systemctl stop"*) : >active ;;
"systemctl disable"*) : >enabled ;;
"apt-get install"* | "dnf install"*) echo y >installed ;;
ctr*) echo y >imported ;;
configure*) echo y >configured ;;
esac
`

// shell is looked up before any test has changed PATH.
var shell = must(exec.LookPath("sh"))

// machine is a root folder, and a PATH that holds nothing but fakes.
type machine struct {
	*testing.T
	root string
	// push holds what the host sends for each hash. It hangs up on any other.
	push map[string]string
}

func newMachine(t *testing.T) *machine {
	m := &machine{T: t, root: t.TempDir(), push: map[string]string{}}
	bin := filepath.Join(m.root, "fakes")
	m.write("fakes/fake", "#!"+shell+fake)
	check(os.Chmod(filepath.Join(bin, "fake"), 0o755))
	for _, name := range strings.Fields("systemctl journalctl kubeadm apt-get dpkg dpkg-query dnf rpm rm modprobe ctr probe configure getent update-ca-certificates update-ca-trust") {
		check(os.Symlink("fake", filepath.Join(bin, name)))
	}
	m.write("etc/os-release", "ID=debian\n")
	m.write("run/systemd/system/.keep", "")
	m.write("proc/sys/net/ipv4/ip_forward", "0\n")
	t.Setenv("PATH", bin)
	t.Setenv("ROOT", m.root)
	t.Setenv("OWNER", fmt.Sprint(os.Getuid(), ":", os.Getgid()))
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) write(name, content string) {
	check(os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	check(os.WriteFile(m.path(name), []byte(content), 0o644))
}

func (m *machine) expectFile(name, want string) {
	m.Helper()
	got, err := os.ReadFile(m.path(name))
	if err != nil {
		got = []byte("(none)")
	}
	if string(got) != want {
		m.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// expectCalls checks the calls since it was last called.
func (m *machine) expectCalls(want ...string) {
	m.Helper()
	m.expectFile("calls", strings.Join(append(want, ""), "\n"))
	m.write("calls", "")
}

// outcome is what the host heard.
type outcome struct {
	notes, needs []string
	failure      string
	done         bool
}

// start plays the host for one run, whose events it passes on.
func (m *machine) start(plan protocol.Plan) <-chan protocol.Event {
	input, toAgent := io.Pipe()
	fromAgent, output := io.Pipe()
	go func() { output.CloseWithError(Run(m.Context(), m.root, input, output)) }()
	events := make(chan protocol.Event, 100)
	go func() {
		defer close(events)
		defer toAgent.Close()
		_ = json.NewEncoder(toAgent).Encode(plan)
		for decoder := json.NewDecoder(fromAgent); ; {
			var event protocol.Event
			if err := decoder.Decode(&event); err != nil {
				events <- protocol.Event{Error: err.Error()}
				return
			}
			events <- event
			if content, ok := m.push[event.Need]; ok {
				_ = json.NewEncoder(toAgent).Encode(protocol.Transfer{SHA256: event.Need, Size: int64(len(content))})
				_, _ = io.WriteString(toAgent, content)
			} else if event.Need != "" {
				_ = toAgent.Close()
			}
		}
	}()
	return events
}

func collect(events <-chan protocol.Event) (o outcome) {
	for event := range events {
		switch {
		case event.Note != "":
			o.notes = append(o.notes, event.Note)
		case event.Need != "":
			o.needs = append(o.needs, event.Need)
		case event.Done:
			o.done = true
		case o.failure == "" && !o.done:
			o.failure = event.Failed + ": " + event.Error
		}
	}
	return o
}

func (m *machine) succeeds(plan protocol.Plan) outcome {
	m.Helper()
	o := collect(m.start(plan))
	if !o.done {
		m.Fatal(o.failure)
	}
	return o
}

func (m *machine) fails(plan protocol.Plan, parts ...string) string {
	m.Helper()
	o := collect(m.start(plan))
	for _, part := range parts {
		if o.done || !strings.Contains(o.failure, part) {
			m.Errorf("got %+v, want a failure with %q", o, part)
		}
	}
	return o.failure
}

func planOf(steps ...protocol.Step) protocol.Plan { return protocol.Plan{Steps: steps, Push: true} }

func named(name string, step protocol.Step, after ...string) protocol.Step {
	step.Name, step.After = name, after
	return step
}

func fileStep(path, content string, after ...string) protocol.Step {
	return protocol.Step{NodeTask: abi.NodeTask{Name: path, After: after, File: &abi.File{Path: path, Content: content}}}
}

// offer returns an asset that the host can push.
func (m *machine) offer(content string) *assets.Asset {
	asset := &assets.Asset{Name: "tool", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Image: "example.com/pause:1"}
	m.push[asset.SHA256] = content
	return asset
}

func tarOf(names ...string) string {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, name := range names {
		check(writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(name))}))
		must(io.WriteString(writer, name))
	}
	check(writer.Close())
	return buffer.String()
}
