package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

// Files gives the verified local file of an asset.
type Files interface {
	File(context.Context, assets.Asset) (path string, err error)
}

// Run has the agent carry out a plan, and passes its notes on. An error names
// the step that failed, and has the end of its output.
func (c *Conn) Run(ctx context.Context, plan protocol.Plan, files Files, note func(string)) error {
	session, end, err := c.session(ctx)
	if err != nil {
		return err
	}
	defer end()
	toAgent, err1 := session.StdinPipe()
	fromAgent, err2 := session.StdoutPipe()
	var stderr bytes.Buffer
	session.Stderr = &stderr
	if err := errors.Join(err1, err2, session.Start(c.asRoot(protocol.AgentPath, "run"))); err != nil {
		return fmt.Errorf("starting the agent: %w", err)
	}
	_ = json.NewEncoder(toAgent).Encode(forAgent(plan)) // if this fails, the agent's end says why

	sendCtx, stopSending := context.WithCancel(ctx)
	out := &outbox{wake: make(chan struct{}, 1)}
	sent := make(chan error, 1)
	go func() {
		sent <- out.send(sendCtx, plan.Steps, files, toAgent)
		_ = toAgent.Close()
	}()

	var failure error
	var done bool
	for events := json.NewDecoder(fromAgent); ; {
		var event protocol.Event
		if events.Decode(&event) != nil {
			break
		}
		switch {
		case event.Need != "":
			out.add(event.Need)
		case event.Failed != "" && failure == nil:
			failure = fmt.Errorf("the step %q failed: %s", event.Failed, event.Error)
		case event.Note != "":
			note(event.Note)
		}
		done = done || event.Done
	}
	// After garbled output no request is heard, so the agent must not wait for assets.
	stopSending()
	_, _ = io.Copy(io.Discard, fromAgent)
	exit := session.Wait()
	switch sendErr := <-sent; {
	case done:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case sendErr != nil:
		return sendErr
	case failure != nil:
		return failure
	}
	return fmt.Errorf("the agent ended early (%v): %s", exit, strings.TrimSpace(stderr.String())) //nolint:errorlint // exit may be nil
}

// forAgent leaves out the URLs of assets that are pushed, since a mirror's may
// hold a password.
func forAgent(plan protocol.Plan) protocol.Plan {
	if !plan.Push {
		return plan
	}
	plan.Steps = slices.Clone(plan.Steps)
	for i, step := range plan.Steps {
		if step.Asset != nil {
			asset := *step.Asset
			asset.URLs = nil
			plan.Steps[i].Asset = &asset
		}
	}
	return plan
}
