package cloud

import (
	"context"
	"maps"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/plan"
)

// change takes one step of a plan through up to two writes: the creation, which
// may be one that an earlier apply began, and then an update.
type change struct {
	run  *Run
	step *plan.Step

	ready   plan.Write
	writes  []*write // nil until the step's references are known
	outputs abi.Values
}

func (c *change) advance(ctx context.Context) error {
	if c.writes == nil {
		if err := c.begin(); err != nil {
			return err
		}
	}
	for ; len(c.writes) > 0; c.writes = c.writes[1:] {
		if err := c.writes[0].advance(ctx); err != nil {
			return err
		}
		maps.Copy(c.outputs, c.writes[0].outputs)
	}
	c.run.mu.Lock()
	c.run.outputs[c.step.Key], c.run.owned[c.step.String()] = c.outputs, c.ready.Owned
	c.run.mu.Unlock()
	if c.step.IsMachine() {
		return c.run.Made(c.step.Machine)
	}
	return nil
}

func (c *change) begin() (err error) {
	if c.ready, err = c.step.Write(c.run.outputsOf); err != nil {
		return err
	}
	c.writes, c.outputs = []*write{}, abi.Values{}
	action := c.step.Action
	if action == plan.Update || action == plan.Await {
		maps.Copy(c.outputs, c.step.Actual.Outputs)
	}
	if action != plan.Update {
		c.writes = append(c.writes, c.creation())
	}
	// What was unknown in the plan may have turned out the same.
	if len(c.ready.Changes) > 0 {
		c.writes = append(c.writes, c.run.newWrite(c.run.Plugin.Update, abi.WriteRequest{Task: c.ready.Task, Actual: c.step.Actual, Changes: c.ready.Changes}))
	}
	return nil
}

func (c *change) creation() *write {
	request := abi.WriteRequest{Task: c.ready.Task}
	if c.step.IsMachine() {
		request.Access = c.run.Access(c.step.Machine)
	}
	w := c.run.newWrite(c.run.Plugin.Create, request)
	if c.step.Action == plan.Await {
		w.pending.Token = c.step.Actual.Pending
	}
	w.lag = listLag
	w.landed = func(items []abi.Item) (bool, *abi.Item) {
		for _, item := range items {
			replaced := c.step.Action == plan.Replace && item.ID == c.step.Actual.ID
			if item.Class == abi.ClassManaged && item.Name == c.step.Name && !replaced {
				return true, &item
			}
		}
		return false, nil
	}
	return w
}
