package host

import (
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
	conn, err := c.login(ctx, machine)
	if err != nil {
		return 0, safe(err)
	}
	defer conn.Close()
	line := node.Quote(options.Command...)
	if len(options.Command) == 1 {
		line = options.Command[0]
	}
	return conn.Shell(ctx, line, options.Stdin, options.Stdout, options.Stderr)
}

// Logs writes up to so many lines of each of a machine's first-boot, agent,
// containerd and kubelet logs.
func (c *Cluster) Logs(ctx context.Context, machine string, lines int, out io.Writer) error {
	conn, err := c.login(ctx, machine)
	if err != nil {
		return safe(err)
	}
	defer conn.Close()
	return safe(conn.Logs(ctx, lines, out))
}

// login asks the cloud where the machine is now, since addresses change.
func (c *Cluster) login(ctx context.Context, name string) (*node.Conn, error) {
	s, err := c.unsealed()
	if err != nil {
		return nil, err
	}
	machine, err := findMachine(s.Roster.Machines, name)
	if err != nil {
		return nil, err
	}
	plugin, hangUp, err := c.connect(s.Cluster, nil)
	if err != nil {
		return nil, err
	}
	defer hangUp()

	// The file may have changed or dropped the machine's pool since it was made.
	pool := abi.Pool{Name: machine.Pool, Role: machine.Role, Count: 1, Settings: machine.Settings}
	if machine.Zone != "" {
		pool.Zones = []string{machine.Zone}
	}
	pools := append(c.pools(s), pool)
	manifest := c.module.Manifest()
	wanted, world, err := cloud.Cloud{Plugin: plugin, Manifest: manifest, Cluster: s.Cluster}.Read(ctx, pools)
	if err != nil {
		return nil, err
	}
	if live, err := world.Machines(manifest.Kinds); err != nil {
		return nil, err
	} else if !live[machine.Name] {
		return nil, fmt.Errorf("%s does not exist in the cloud; `slipway plan` shows what apply would do about it", machine.Name)
	}
	var instances []plan.Instance
	if i := slices.IndexFunc(wanted.Templates, func(t abi.Template) bool { return t.Pool == len(pools)-1 }); i >= 0 {
		instances = []plan.Instance{{Machine: machine.Name, Template: wanted.Templates[i]}}
	}
	model, err := c.expand(wanted, instances)
	if err != nil {
		return nil, err
	}
	outputs, err := world.Outputs()
	if err != nil {
		return nil, err
	}
	response, err := provision.Describe(ctx, plugin, abi.BootstrapRequest{
		Cluster: s.Cluster, Machine: machine.Machine, Mode: abi.ModeJoin, Resources: cloud.Resources(model.Closure(machine.Name), outputs),
	})
	if err != nil {
		return nil, err
	}
	conn, err := node.Dial(ctx, provision.Login(machine, response.SSH, s.Secrets.SSH))
	if err != nil {
		return nil, fmt.Errorf("no SSH login to %s at %s: %w; `slipway plan` shows whether it has stopped", machine.Name, response.SSH.Address, err)
	}
	return conn, nil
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
