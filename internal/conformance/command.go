package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// deadline ends a command that hangs. It is short of the ten minutes for which
// the host retries a write, so that a retry that can never succeed fails.
const deadline = 8 * time.Minute

// outcome is how a command ended.
type outcome struct {
	args           []string
	stdout, stderr string
	status         int
	// killed says that a fault ended it.
	killed    bool
	exchanges []exchange
}

func (o outcome) output() string { return o.stdout + o.stderr }

func (o outcome) count(match func(exchange) bool) (n int) {
	for _, e := range o.exchanges {
		if match(e) {
			n++
		}
	}
	return n
}

func (o outcome) writes() int { return o.count(func(e exchange) bool { return e.write }) }

// names reports whether the command's output has a resource's name or ID.
func (o outcome) names(r Resource) bool {
	return hasWord(o.output(), r.ID) || hasWord(o.output(), r.Name)
}

func (o outcome) String() string {
	var writes []string
	for _, e := range o.exchanges {
		if e.write {
			writes = append(writes, e.String())
		}
	}
	return fmt.Sprintf("`slipway %s` ended with status %d after %d requests\nstdout:%s\nstderr:%s\nwrites:%s", strings.Join(o.args, " "),
		o.status, len(o.exchanges), ending(strings.Split(o.stdout, "\n")), ending(strings.Split(o.stderr, "\n")), ending(writes))
}

func ending(lines []string) string { return list(lines[max(0, len(lines)-25):]) }

// run runs the CLI in the cluster's folder. Against a simulator, nothing of the user's is in reach.
func (c *cluster) run(f faults, args ...string) outcome {
	patience := deadline
	if c.t.relay != nil {
		patience, f = c.t.account.patience(), c.t.relay.guard(c, f)
	}
	ctx, cancel := context.WithTimeout(c.t.ctx, patience)
	defer cancel()
	running, kill := context.WithCancel(ctx)
	defer kill()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(running, c.t.CLI, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, c.environment(), &stdout, &stderr

	// The reply is held back until the process is gone, so that it learns nothing.
	ended := make(chan struct{})
	stop := c.t.proxy.watch(f, func() { kill(); <-ended })
	err := cmd.Run()
	close(ended)
	o := outcome{
		args: args, stdout: stdout.String(), stderr: stderr.String(),
		status: cmd.ProcessState.ExitCode(), killed: running.Err() != nil, exchanges: stop(),
	}
	if c.t.relay != nil {
		c.t.relay.note(c, o)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil {
		c.t.Fatalf("the command did not end: %v\n%s", ctx.Err(), o)
	} else if err != nil && !exited && !o.killed {
		c.t.Fatalf("running %s: %v", c.t.CLI, err)
	}
	c.transcript = append(c.transcript, o)
	return o
}

func (c *cluster) environment() (env []string) {
	if c.t.relay != nil {
		return c.t.relay.environment(c)
	}
	home := filepath.Join(c.dir, "home")
	c.t.check(os.MkdirAll(home, 0o700))
	variables := map[string]string{
		"HOME": home, "USERPROFILE": home, "TMPDIR": home, "XDG_CONFIG_HOME": home,
		"XDG_CACHE_HOME": filepath.Join(c.t.Dir, "cache"),
		"SLIPWAY_KEY":    c.t.key.String(),
		"HTTP_PROXY":     c.t.url, "HTTPS_PROXY": c.t.url,
		"SYSTEMROOT": os.Getenv("SYSTEMROOT"), // Windows has no sockets without it
	}
	maps.Copy(variables, c.t.cloud.Env())
	maps.Copy(variables, c.credentials)
	for name, content := range c.t.Provider.CredentialFiles {
		if value, given := c.credentials[name]; given {
			// Outside the cluster's folder, which is searched for secrets.
			variables[name] = c.dir + "." + name
			c.t.check(os.WriteFile(variables[name], []byte(content(value, c.t.url)), 0o600))
		}
	}
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

// survive requires that a command succeeds in spite of faults.
func (c *cluster) survive(f faults, args ...string) outcome {
	o := c.run(f, args...)
	if o.status != 0 {
		c.t.Fatalf("%s", o)
	}
	return o
}

func (c *cluster) must(args ...string) outcome { return c.survive(faults{}, args...) }

// mustFail requires an orderly failure.
func (c *cluster) mustFail(args ...string) outcome {
	o := c.run(faults{}, args...)
	if o.status != 1 {
		c.t.Fatalf("want status 1, but %s", o)
	}
	return o
}

// applying, planning and destroying return a command line.
func applying(more ...string) []string {
	return slices.Concat([]string{"apply", "--yes", "--until", "infra"}, more)
}

func planning(more ...string) []string {
	return slices.Concat([]string{"plan", "--until", "infra", "-o", "json"}, more)
}

func destroying(more ...string) []string { return slices.Concat([]string{"destroy", "--yes"}, more) }
