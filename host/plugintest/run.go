package plugintest

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/plan"
)

const maxPolls = 1000

// authorizedKey is well-formed, and nobody has its private half.
const authorizedKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHBsdWdpbnRlc3QgaGFzIG5vIHByaXZhdGUga2V5Li4u plugintest"

// run carries out one plan.
type run struct {
	*Host
	Result
	outputs map[plan.Key]abi.Values
}

func (h *Host) newRun() *run { return &run{Host: h, outputs: map[plan.Key]abi.Values{}} }

func (r *run) outputsOf(key plan.Key) (abi.Values, bool) { return r.outputs[key], true }

// carryOut does each operation after those that it waits for.
func (r *run) carryOut(p *plan.Plan) error {
	operations := p.Operations()
	left := map[string]plan.Operation{}
	for _, op := range operations {
		left[op.Name] = op
	}
	var do func(name string) error
	do = func(name string) error {
		op, ok := left[name]
		if delete(left, name); !ok {
			return nil
		}
		for _, first := range op.After {
			if err := do(first); err != nil {
				return err
			}
		}
		if d := op.Deletion; d != nil {
			return r.write(abi.ExportDelete, abi.WriteRequest{Task: abi.Task{Kind: d.Kind, Name: d.Name}, Actual: &d.Item}, "")
		} else if op.Step != nil {
			return r.step(op.Step)
		}
		return nil
	}
	for _, op := range operations {
		if err := do(op.Name); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) step(step *plan.Step) error {
	r.outputs[step.Key] = abi.Values{}
	if step.Actual != nil && step.Action != plan.Replace {
		maps.Copy(r.outputs[step.Key], step.Actual.Outputs)
	}
	if step.Action == plan.Keep {
		return nil
	}
	ready, err := step.Write(r.outputsOf)
	if err != nil {
		return err
	}
	creation := abi.WriteRequest{Task: ready.Task, Access: accessFor(step)}
	switch step.Action {
	case plan.Create, plan.Replace:
		err = r.write(abi.ExportCreate, creation, "")
	case plan.Await:
		err = r.write(abi.ExportCreate, creation, step.Actual.Pending)
	}
	if err == nil && len(ready.Changes) > 0 {
		err = r.write(abi.ExportUpdate, abi.WriteRequest{Task: ready.Task, Actual: step.Actual, Changes: ready.Changes}, "")
	}
	if err == nil {
		r.owned[step.String()] = ready.Owned
	}
	return err
}

func accessFor(step *plan.Step) *abi.Access {
	access := &abi.Access{AuthorizedKeys: []string{authorizedKey}}
	if step.IsMachine() {
		access.HostKey, access.HostPublicKey = "a host key", authorizedKey
		access.UserData = "#cloud-config\nssh_authorized_keys:\n- " + authorizedKey + "\n"
	}
	return access
}

// write follows one write until it is done. With a token, an earlier apply has begun it.
func (r *run) write(export string, req abi.WriteRequest, token string) error {
	key := plan.Key{Kind: req.Task.Kind, Name: req.Task.Name}
	change := fmt.Sprintf("%s %s", export, key)
	if token != "" {
		change = fmt.Sprintf("%s %s", plan.Await, key)
	}
	req.Cluster, req.IdempotencyKey = r.Cluster, newUUID()
	outputs, err := r.follow(export, req, token)
	if err != nil {
		return fmt.Errorf("%s: %w", change, err)
	}
	if export != abi.ExportDelete {
		maps.Copy(r.outputs[key], outputs)
	}
	r.Changes = append(r.Changes, change)
	return nil
}

func (r *run) follow(export string, req abi.WriteRequest, token string) (abi.Values, error) {
	for range maxPolls {
		if token == "" {
			var written abi.WriteResponse
			if err := r.Call(export, req, &written); err != nil || written.Pending == "" {
				return written.Outputs, err
			}
			token = written.Pending
		}
		var polled abi.PollResponse
		if err := r.Call(abi.ExportPoll, abi.PollRequest{Cluster: r.Cluster, Operations: []abi.Operation{{Kind: req.Task.Kind, Token: token}}}, &polled); err != nil {
			return nil, err
		}
		switch result := polled.Results[0]; result.State {
		case abi.PollDone:
			return result.Outputs, nil
		case abi.PollResume:
			req.Resume, token = token, ""
		case abi.PollFailed:
			return nil, cmp.Or(result.Error, &abi.Error{Class: abi.ErrorFatal, Message: "it failed, and the plugin gave no reason"})
		}
	}
	return nil, fmt.Errorf("it is still pending after %d polls", maxPolls)
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	h := hex.EncodeToString(b[:])
	return h[:8] + "-" + h[8:12] + "-4" + h[13:16] + "-8" + h[17:20] + "-" + h[20:]
}
