package cloud

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
)

const (
	shortestPoll = 50 * time.Millisecond
	longestPoll  = 5 * time.Second
	// listLag is how long a new resource may be missing from its cloud's lists.
	listLag = 5 * time.Second
)

type sender func(context.Context, abi.WriteRequest) (abi.WriteResponse, error)

// write is one create, update or delete, followed until it is done.
type write struct {
	cloud   Cloud
	poller  *poller
	send    sender
	request abi.WriteRequest
	// landed tells from a fresh listing whether the write took effect, and on
	// which item. It is nil for a write that does no harm when repeated.
	landed func([]abi.Item) (bool, *abi.Item)
	// lag is how long after a failure a listing cannot show that it did not land.
	lag time.Duration

	started time.Time
	// unsure is the failure of the last attempt, if it may have landed all the same.
	unsure error
	failed time.Time
	// pending has a token while the cloud is at work.
	pending abi.Operation
	outputs abi.Values
}

func (r *Run) newWrite(send sender, request abi.WriteRequest) *write {
	request.Cluster, request.IdempotencyKey = r.Cluster, newUUID()
	return &write{cloud: r.Cloud, poller: &r.poller, send: send, request: request, pending: abi.Operation{Kind: request.Task.Kind}}
}

// advance does what can be done now. It returns nil when the write is done.
func (w *write) advance(ctx context.Context) error {
	if w.started.IsZero() {
		w.started = time.Now()
	}
	if w.pending.Token != "" {
		return w.poll(ctx)
	}
	if w.unsure != nil {
		early := w.lag - time.Since(w.failed)
		l := lister{cloud: w.cloud, kind: w.request.Task.Kind}
		if err := l.list(ctx); err != nil {
			return retryable(err)
		}
		if landed, item := w.landed(l.Items); landed && item != nil {
			return w.accept(abi.WriteResponse{Pending: item.Pending, Outputs: item.Outputs})
		} else if landed {
			return nil
		}
		if early > 0 {
			return graph.Retry(w.unsure, early)
		}
	}
	response, err := w.send(ctx, w.request)
	if err != nil {
		// In the middle of a creation the resource exists whether or not this step landed.
		if w.landed != nil && w.request.Resume == "" {
			w.unsure, w.failed = err, time.Now()
		}
		return retryable(err)
	}
	return w.accept(response)
}

func (w *write) accept(response abi.WriteResponse) error {
	w.unsure, w.pending.Token, w.outputs = nil, response.Pending, response.Outputs
	if w.pending.Token == "" {
		return nil
	}
	return graph.Pending(w.interval())
}

// interval makes a quick operation end soon, and a slow one cost few requests.
func (w *write) interval() time.Duration {
	return min(max(time.Since(w.started)/5, shortestPoll), longestPoll)
}

func (w *write) poll(ctx context.Context) error {
	result, err := w.poller.poll(ctx, w.cloud, &w.pending, w.interval()/4)
	if err != nil {
		return retryable(err)
	}
	switch result.State {
	case abi.PollDone:
		return w.accept(abi.WriteResponse{Outputs: result.Outputs})
	case abi.PollResume:
		w.request.Resume, w.pending.Token = w.pending.Token, ""
		return graph.Pending(0)
	case abi.PollFailed:
		// The cloud has given up on it. The next apply sees what it left.
		return fmt.Errorf("plugin %s: %w", w.cloud.Manifest.Name, result.Error)
	default:
		return graph.Pending(w.interval())
	}
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
