package provision

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// member is the work on one node. Its tasks run one after another.
type member struct {
	*Run
	Change
	name string

	visit Visit
}

func (m *member) task(verb string) string { return verb + " " + m.name }

// note returns a function that reports the progress of one of the machine's tasks.
func (m *member) note(verb string) func(string) {
	return func(text string) { m.Note(m.task(verb), text) }
}

// checkID is what the node's check pod, and the token that init makes, are named after. Since it does not
// change, an apply finds those that a killed one left.
func checkID(machine *state.Machine) string {
	if machine.Host != nil {
		sum := sha256.Sum256([]byte(machine.Name))
		return strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:6])
	}
	return "0" + roster.Suffix(machine.Name)
}

// tasks is given the tasks after which the machine can be reached, and those
// without which no pod runs.
func (m *member) tasks(way, components []string) []graph.Task {
	var tasks []graph.Task
	then := func(task graph.Task) {
		if len(tasks) > 0 {
			task.After = append(task.After, tasks[len(tasks)-1].Name)
		}
		tasks = append(tasks, task)
	}
	if m.Action == Remove {
		name := m.task("delete the node")
		return []graph.Task{{Name: name, After: []string{reachAPI}, Run: m.await(name, m.remove, m.seeLogs)}}
	}
	machine := m.Infrastructure.Tasks(m.name)
	if m.Action == Init || m.Action == Join || m.Action == SetUp {
		then(graph.Task{Name: m.task("reach"), After: slices.Concat(machine, way), Run: m.await(m.task("reach"), m.reach, m.seeConsole)})
		then(graph.Task{Name: m.task("prepare"), Timeout: agentTimeout, Run: m.prepare})
	}
	switch {
	case m.Action == SetUp:
		return tasks
	case m.Action == Init && m.restoring:
		// Its pods can run only once the other nodes have rejoined.
		then(graph.Task{Name: m.task("restore"), After: []string{findEndpoint}, Timeout: agentTimeout, Run: m.restore})
		return tasks
	case m.Action == Init:
		then(graph.Task{Name: m.task("init"), After: []string{findEndpoint}, Timeout: agentTimeout, Run: m.init})
	case m.Action == Join && m.Machine.Role == abi.RoleControlPlane:
		// etcd takes one new member at a time.
		then(graph.Task{Name: m.task("join"), After: []string{reachAPI}, Mutex: "slipway: etcd", Timeout: agentTimeout, Run: m.join})
	case m.Action == Join:
		then(graph.Task{Name: m.task("join"), After: []string{reachAPI}, Timeout: agentTimeout, Run: m.join})
	}
	then(graph.Task{Name: m.task("label"), After: append(machine, reachAPI), Run: m.await(m.task("label"), m.mark, m.seeLogs)})
	if m.Machine.Stage != state.Checked {
		then(graph.Task{Name: m.task("check"), After: slices.Clone(components), Run: m.await(m.task("check"), m.check, m.explainCheck)})
	}
	return tasks
}

func (m *member) seeLogs(context.Context) string {
	return fmt.Sprintf("see `slipway logs %s`, and then apply again", m.name)
}

func (m *member) seeConsole(context.Context) string {
	if m.Machine.Host != nil {
		return "check that the server is up, and then apply again"
	}
	from := "this computer"
	if m.Tunnels().Bastion != nil && m.Action != SetUp {
		from = "the bastion"
	} else if len(m.cluster().Network.SSHFrom) > 0 {
		from += ", by network.ssh_from,"
	}
	return "check in the cloud that the machine has booted and that " + from + " may reach its SSH port; " +
		"then apply again, with a longer --wait if it is only slow"
}
