package steps

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// tailLines is how much of a failed command's output its error shows.
const tailLines = 15

// job is what every kind of step builds on.
type job struct {
	*runner
	step protocol.Step
}

// stamp is the file that says that the step has been done as it now reads. A
// unit's covers the steps that it comes after, so it restarts when its
// configuration has changed, even if the agent was killed between the two.
func (j job) stamp() (path, digest string) {
	hash := sha256.New()
	for _, step := range j.plan.Steps {
		if step.Name == j.step.Name || j.step.Unit != nil && slices.Contains(j.step.After, step.Name) {
			if step.Asset != nil {
				asset := *step.Asset
				asset.URLs = nil // the same bytes from elsewhere are no change
				step.Asset = &asset
			}
			step.Follows = nil
			_ = json.NewEncoder(hash).Encode(step)
		}
	}
	name := sha256.Sum256([]byte(j.step.Name))
	return j.path(workDir, "done", hex.EncodeToString(name[:8])), hex.EncodeToString(hash.Sum(nil))
}

func (j job) stamped() bool {
	path, digest := j.stamp()
	stored, err := os.ReadFile(path)
	return err == nil && string(stored) == digest
}

func (j job) writeStamp() error {
	path, digest := j.stamp()
	return os.WriteFile(path, []byte(digest), 0o600)
}

// unstamp comes before a change. It keeps a step that is cut short from passing
// as done, and restarts the units after one that only repairs drift.
func (j job) unstamp() error {
	for _, step := range j.plan.Steps {
		if step.Name == j.step.Name || step.Unit != nil && slices.Contains(step.After, j.step.Name) {
			if err := (job{j.runner, step}).forget(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j job) forget() error {
	path, _ := j.stamp()
	return os.RemoveAll(path)
}

func newCommand(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	// After apt, Ubuntu's needrestart would restart services, cloud-init's among them.
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "LC_ALL=C")
	cmd.WaitDelay = 5 * time.Second // a daemon that it starts may keep its output open
	return cmd
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// query runs a command that changes nothing, and reports whether it succeeded.
func query(ctx context.Context, args ...string) (output string, ok bool) {
	out, err := newCommand(ctx, args).Output()
	return string(out), err == nil
}

// exec runs a command, and logs its output as it comes.
func (j job) exec(ctx context.Context, args ...string) error {
	output := &lineLog{job: j}
	cmd := newCommand(ctx, args)
	cmd.Stdout, cmd.Stderr = output, output
	err := cmd.Run()
	output.flush()
	if err == nil || cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("%s: %w%s", strings.Join(args[:min(2, len(args))], " "), err, indent(output.tail))
}

// journal returns the end of a unit's log, to be appended to an error.
func journal(ctx context.Context, unit string) string {
	output, _ := query(context.WithoutCancel(ctx), "journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=8", "--unit="+unit)
	if strings.TrimSpace(output) == "" {
		return ""
	}
	return "\n  the log of " + unit + " ends:" + indent(strings.Split(strings.TrimSpace(output), "\n"))
}

func indent(lines []string) (text string) {
	for _, line := range lines {
		text += "\n    " + line[:min(len(line), 400)]
	}
	return text
}

// lineLog logs each line written to it, and keeps the last few.
type lineLog struct {
	job     job
	partial []byte
	tail    []string
}

func (l *lineLog) Write(p []byte) (int, error) {
	l.partial = append(l.partial, p...)
	for {
		line, rest, complete := bytes.Cut(l.partial, []byte("\n"))
		if !complete {
			return len(p), nil
		}
		l.partial = rest
		if text := strings.TrimSpace(string(l.job.secrets.Known(line))); text != "" {
			l.job.log.Printf("%s: %s", l.job.step.Name, text)
			l.tail = append(l.tail[max(0, len(l.tail)-tailLines+1):], text)
		}
	}
}

func (l *lineLog) flush() { _, _ = l.Write([]byte("\n")) }
