package provision

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	findEndpoint = "find the API server's address"
	findBastion  = "find the bastion"
	reachAPI     = "reach the API server"
	// agentTimeout bounds one run of the agent, downloads included.
	agentTimeout = 45 * time.Minute
)

// Plugin is the bootstrap interface of a plugin.
type Plugin interface {
	Bootstrap(context.Context, abi.BootstrapRequest) (abi.BootstrapResponse, error)
	Endpoint(context.Context, abi.EndpointRequest) (abi.EndpointResponse, error)
}

// Infrastructure is the cloud's half of the same graph. To both methods, the
// empty name stands for the resources that belong to no machine.
type Infrastructure interface {
	// Tasks names the tasks after which the machines' resources exist.
	Tasks(machines ...string) []string
	// Resources returns those resources, and all that they depend on.
	Resources(machines ...string) []abi.Resource
}

// Run is one command's work on the nodes.
type Run struct {
	// World is the way to the machines.
	World          outside.World
	Plugin         Plugin
	Infrastructure Infrastructure
	State          *state.Writer
	Assets         *assets.Source
	// Agent returns the agent's executable for an architecture.
	Agent func(arch string) ([]byte, error)
	// Patience is how long to wait for a machine, the API server or a pod.
	Patience time.Duration
	// Note reports what a task is doing.
	Note func(task, text string)

	// Stop, once closed, ends any wait.
	Stop <-chan struct{}
	// Restore returns the plan that starts etcd from the state's backup.
	Restore func(ctx context.Context, v *Visit, note func(string)) (protocol.Plan, error)

	// Unready names the control planes whose API servers may not answer.
	Unready []string

	// restoring says that the graph starts etcd from a backup.
	restoring bool

	// Each of these is set by one task, and read only by those after it.
	endpoint abi.EndpointResponse
	api      *kube.Client

	// headStart is held while the first control plane is prepared. Everything
	// waits for that one, so machines that share its processors let it go first.
	headStart sync.RWMutex

	members []*member

	mu      sync.Mutex // guards these three
	agents  map[string]node.Agent
	tunnels *Tunnels
	admin   *kube.Client
}

// Component is a set of Kubernetes objects that nodes need in order to run pods.
type Component struct {
	// Task names the work.
	Task string
	// Apply makes one attempt, once the API server answers and every resource
	// that belongs to no machine exists. It is called until it succeeds, or
	// returns an error from [Fatal].
	Apply func(context.Context, *kube.Client) error
}

// Fatal marks an error that waiting will not mend.
func Fatal(err error) error { return fatal{err} }

// Tasks returns the graph that makes the changes. With none, it only records
// where the API server and the ways to it are. The caller must call [Run.Reconnect]
// or [Run.Close] afterwards.
func (r *Run) Tasks(changes []Change, components []Component) []graph.Task {
	controlPlanes := []string{""}
	var tasks []graph.Task
	var bastion, located []string
	r.State.View(func(s *state.State) {
		r.restoring = isRestoring(s)
		for _, machine := range s.Roster.Machines {
			if machine.Gone {
				continue
			}
			switch machine.Role {
			case abi.RoleControlPlane:
				controlPlanes = append(controlPlanes, machine.Name)
			case abi.RoleBastion:
				located = []string{findBastion}
				bastion = located
				tasks = append(tasks, graph.Task{
					Name: findBastion, After: r.Infrastructure.Tasks(machine.Name),
					Run: func(ctx context.Context) error {
						return r.locate(ctx, func(m *state.Machine) bool { return m == machine })
					},
				})
			}
		}
	})
	if len(controlPlanes) == 1 && len(changes) == 0 && len(components) == 0 {
		return nil // a restore has yet to name one
	}
	tasks = append(tasks, graph.Task{
		Name: findEndpoint, After: r.Infrastructure.Tasks(controlPlanes...),
		Run: func(ctx context.Context) error { return r.findEndpoint(ctx, controlPlanes) },
	})

	needsAPI := len(components) > 0
	api := graph.Task{Name: reachAPI, After: []string{findEndpoint}, Run: r.await(reachAPI, r.reachAPI, r.seeAPI)}
	for _, change := range changes {
		m := &member{Run: r, Change: change, name: change.Machine.Name, visit: Visit{run: r, machine: change.Machine}}
		r.members = append(r.members, m)
		switch change.Action {
		case SetUp:
			bastion = []string{m.task("prepare")}
			continue
		case Init:
			api.After = append(api.After, m.task("init"))
		}
		needsAPI = true
	}
	var applied []string
	for _, component := range components {
		try := func(ctx context.Context) error { return component.Apply(ctx, r.api) }
		tasks = append(tasks, graph.Task{Name: component.Task, After: []string{reachAPI}, Run: r.await(component.Task, try, r.seeAPI)})
		applied = append(applied, component.Task)
	}
	for _, m := range r.members {
		if m.Action == SetUp {
			tasks = append(tasks, m.tasks(located, nil)...)
		} else {
			tasks = append(tasks, m.tasks(bastion, applied)...)
		}
	}
	if api.After = append(api.After, bastion...); needsAPI && !r.restoring {
		tasks = append(tasks, api)
	}
	return tasks
}

func (r *Run) seeAPI(context.Context) string {
	from := "this computer"
	if r.endpoint.Private {
		from = "the cluster's network"
	} else if len(r.cluster().API.From) > 0 {
		from += ", by api.from,"
	}
	return "check that the control plane runs (`slipway logs MACHINE`), and that " + from + " may reach " + r.endpoint.External
}

// Endpoint asks the plugin for the API server's addresses, given the control plane's
// resources or its hosts. It reports whether they differ from those that nodes hold.
func (r *Run) Endpoint(ctx context.Context, resources []abi.Resource, hosts []state.Host) (found abi.EndpointResponse, moved bool, err error) {
	request := abi.EndpointRequest{Cluster: r.cluster(), Resources: resources}
	for _, host := range hosts {
		request.Hosts = append(request.Hosts, host.Public())
	}
	if found, err = r.Plugin.Endpoint(ctx, request); err != nil {
		return found, false, err
	}
	found.Private = found.Private || slices.ContainsFunc(hosts, func(host state.Host) bool { return host.Bastion.Address != "" })
	host, _, err1 := net.SplitHostPort(found.External)
	_, _, err2 := net.SplitHostPort(found.Internal)
	if err1 != nil || err2 != nil {
		return found, false, fmt.Errorf("the plugin gave the addresses %q and %q, which are not host:port; report this to the plugin's author", found.External, found.Internal)
	}
	r.State.View(func(s *state.State) {
		// No certificate or node holds the external port, so that may move.
		oldHost, _, _ := net.SplitHostPort(s.Endpoint.External)
		moved = s.Initialised && s.Endpoint.External != "" && (oldHost != host || s.Endpoint.Internal != found.Internal)
	})
	return found, moved, nil
}

func (r *Run) findEndpoint(ctx context.Context, controlPlanes []string) error {
	var hosts []state.Host
	r.State.View(func(s *state.State) {
		for _, machine := range s.Roster.Machines {
			if machine.Host != nil && slices.Contains(controlPlanes, machine.Name) {
				hosts = append(hosts, *machine.Host)
			}
		}
	})
	found, moved, err := r.Endpoint(ctx, r.Infrastructure.Resources(controlPlanes...), hosts)
	if err != nil {
		return err
	}
	var before abi.EndpointResponse
	if r.State.View(func(s *state.State) { before = s.Endpoint }); moved {
		return fmt.Errorf("the cluster was made with the addresses %s and %s, which cannot change, but the cloud now has %s and %s; give the load balancer its old addresses back",
			before.External, before.Internal, found.External, found.Internal)
	}
	if err := r.locate(ctx, func(m *state.Machine) bool { return m.Role == abi.RoleControlPlane && m.NodeIP != "" && m.HasJoined() }); err != nil {
		return err
	}
	if r.endpoint = found; found.External != before.External || found.Private != before.Private {
		r.forgetAPI()
	}
	return r.State.Update(func(s *state.State) { s.Endpoint = found })
}

func (r *Run) reachAPI(ctx context.Context) (err error) {
	if r.api, err = r.API(); err != nil {
		return fatal{err}
	}
	if err = r.api.Ready(ctx); err == nil && r.cluster().Network.CNI == kube.CNIRoutes {
		err = r.api.AllowRoutes(ctx)
	}
	return err
}

func (r *Run) cluster() (cluster abi.Cluster) {
	r.State.View(func(s *state.State) { cluster = s.Cluster })
	return cluster
}

func (r *Run) agentFor(arch string) (node.Agent, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if agent, ok := r.agents[arch]; ok {
		return agent, nil
	}
	binary, err := r.Agent(arch)
	if err != nil {
		return node.Agent{}, err
	}
	if r.agents == nil {
		r.agents = map[string]node.Agent{}
	}
	r.agents[arch] = node.NewAgent(binary)
	return r.agents[arch], nil
}
