package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/cloud"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// SSHOptions say what [Cluster.SSH] runs.
type SSHOptions struct {
	// Command is a program and its arguments, which arrive unchanged. A single
	// word is a line for the machine's shell, and none asks for a login shell.
	Command        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// SSH runs a command on a machine and returns its exit status. The machine may be
// given by its name, its suffix, or the name of a pool that has no other.
func (c *Cluster) SSH(ctx context.Context, machine string, options SSHOptions) (int, error) {
	conn, logOut, err := c.login(ctx, machine)
	if err != nil {
		return 0, c.safe(err)
	}
	defer logOut()
	line := node.Quote(options.Command...)
	if len(options.Command) == 1 {
		line = options.Command[0]
	}
	return conn.Shell(ctx, line, options.Stdin, options.Stdout, options.Stderr)
}

// DefaultLogLines is the default of [LogsOptions.Lines].
const DefaultLogLines = 200

// LogsOptions are optional settings for [Cluster.Logs].
type LogsOptions struct {
	// Lines is how many of each log's last lines are written.
	Lines uint
}

// Logs writes the end of each of a machine's first-boot, agent,
// containerd and kubelet logs, with control characters escaped.
func (c *Cluster) Logs(ctx context.Context, machine string, out io.Writer, options LogsOptions) error {
	conn, logOut, err := c.login(ctx, machine)
	if err != nil {
		return c.safe(err)
	}
	defer logOut()
	lines := int(min(cmp.Or(options.Lines, DefaultLogLines), 1<<30))
	return c.safe(conn.Logs(ctx, lines, &printableWriter{out: out}))
}

func (c *Cluster) login(ctx context.Context, name string) (conn *node.Conn, logOut func(), err error) {
	s, err := c.unsealed(ctx)
	if err != nil {
		return nil, nil, err
	}
	machine, err := findMachine(s.Roster.Machines, name)
	if err != nil {
		return nil, nil, err
	}
	way := slices.DeleteFunc(slices.Clone(s.Roster.Machines), func(m *state.Machine) bool { return m != machine && m.Role != abi.RoleBastion })
	if err := c.locate(ctx, s, way); err != nil {
		return nil, nil, err
	}
	tunnels := c.tunnelsOf(s)
	if conn, err = node.Dial(ctx, tunnels.Login(machine, machine.SSH, s.Secrets.SSH)); err != nil {
		tunnels.Close()
		if machine.Host != nil {
			return nil, nil, fmt.Errorf("no SSH login to %s at %s: %w", machine.Name, machine.SSH.Address, err)
		}
		return nil, nil, fmt.Errorf("no SSH login to %s at %s: %w; `slipway plan` shows whether it has stopped", machine.Name, machine.SSH.Address, err)
	}
	return conn, func() { conn.Close(); tunnels.Close() }, nil
}

// locate asks the cloud where the machines are now, since addresses change.
func (c *Cluster) locate(ctx context.Context, s *state.State, machines []*state.Machine) error {
	if c.hasHosts() {
		return nil
	}
	plugin, hangUp, err := c.connect(s.Cluster, nil, nil)
	if err != nil {
		return err
	}
	defer hangUp()

	// The file may have changed or dropped a machine's pool since it was made.
	pools := c.pools(s)
	first := len(pools)
	for _, machine := range machines {
		pools = append(pools, roster.PoolLike(machine))
	}
	manifest := c.module.Manifest()
	wanted, world, err := cloud.Cloud{Plugin: plugin, Manifest: manifest, Cluster: s.Cluster}.Read(ctx, pools)
	if err != nil {
		return err
	}
	live, err := world.Machines(manifest.Kinds)
	if err != nil {
		return err
	}
	var instances []plan.Instance
	for n, machine := range machines {
		if !live[machine.Name] {
			return fmt.Errorf("%s does not exist in the cloud; `slipway plan` shows what apply would do about it", machine.Name)
		}
		if i := slices.IndexFunc(wanted.Templates, func(t abi.Template) bool { return t.Pool == first+n }); i >= 0 {
			instances = append(instances, plan.Instance{Machine: machine.Name, Slot: machine.Slot, Template: wanted.Templates[i]})
		}
	}
	model, err := c.expand(wanted, instances)
	if err != nil {
		return err
	}
	outputs, err := world.Outputs()
	if err != nil {
		return err
	}
	for _, machine := range machines {
		response, err := provision.Describe(ctx, plugin, abi.BootstrapRequest{
			Cluster: s.Cluster, Machine: machine.Machine, Mode: abi.ModeJoin, Resources: cloud.Resources(model.Closure(machine.Name), outputs),
		})
		if err != nil {
			return err
		}
		machine.SSH = response.SSH
	}
	return nil
}

func findMachine(machines []*state.Machine, name string) (*state.Machine, error) {
	var all []string
	var matches []*state.Machine
	for _, machine := range machines {
		all = append(all, machine.Name)
		if machine.Name == name || machine.Node == name && name != "" {
			return machine, nil
		}
		if machine.Pool == name || strings.HasSuffix(machine.Name, "-"+name) {
			matches = append(matches, machine)
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	cause := fmt.Sprintf("the cluster has no machine %q", name)
	if len(matches) > 1 {
		cause = fmt.Sprintf("%q could mean %d machines", name, len(matches))
	}
	if len(all) > 10 {
		return nil, fmt.Errorf("%s; `slipway status` lists them all", cause)
	}
	return nil, fmt.Errorf("%s; name one of %s", cause, strings.Join(all, ", "))
}
