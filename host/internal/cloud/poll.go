package cloud

import (
	"context"
	"sync"
	"time"

	"github.com/slipway/slipway/abi"
)

// maxBatch bounds a poll, since some clouds take a request for each operation.
const maxBatch = 100

// poller asks after many writes in one request, so that the number of requests
// does not grow with the number of writes that are waiting.
type poller struct {
	mu      sync.Mutex // held during a request, whose answer may serve those who wait
	answers map[*abi.Operation]answer
}

// answer is the last news of an operation.
type answer struct {
	abi.PollResult
	at time.Time
}

// poll returns the state of an operation, which it goes on asking after along
// with others until that state is no longer pending. News that it is pending
// serves for as long as maxAge.
func (p *poller) poll(ctx context.Context, c Cloud, operation *abi.Operation, maxAge time.Duration) (abi.PollResult, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, known := p.answers[operation]; !known || last.State == abi.PollPending && time.Since(last.at) > maxAge {
		batch := []*abi.Operation{operation}
		for other, last := range p.answers {
			if other != operation && last.State == abi.PollPending && len(batch) < maxBatch {
				batch = append(batch, other)
			}
		}
		err := p.ask(ctx, c, batch)
		if err != nil && len(batch) > 1 && classOf(err) != abi.ErrorRetry {
			err = p.ask(ctx, c, batch[:1]) // the fault may be another's
		}
		if err != nil {
			delete(p.answers, operation)
			return abi.PollResult{}, err
		}
	}
	result := p.answers[operation].PollResult
	if result.State != abi.PollPending {
		delete(p.answers, operation)
	}
	return result, nil
}

func (p *poller) ask(ctx context.Context, c Cloud, batch []*abi.Operation) error {
	request := abi.PollRequest{Cluster: c.Cluster}
	for _, operation := range batch {
		request.Operations = append(request.Operations, *operation)
	}
	response, err := c.Plugin.Poll(ctx, request)
	if err != nil {
		return err
	}
	if p.answers == nil {
		p.answers = map[*abi.Operation]answer{}
	}
	for i, operation := range batch {
		p.answers[operation] = answer{response.Results[i], time.Now()} // the sandbox has checked the shape
	}
	return nil
}
