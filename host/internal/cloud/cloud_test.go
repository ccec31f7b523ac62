package cloud

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/plan"
)

// fixed is a plugin that always gives the same answers.
type fixed struct {
	Plugin
	page              abi.ObserveResponse
	readErr, writeErr error
	result            abi.PollResult

	keys  []string
	times []time.Time
	polls int
}

func (f *fixed) Observe(context.Context, abi.ObserveRequest) (abi.ObserveResponse, error) {
	return f.page, f.readErr
}

func (f *fixed) Create(_ context.Context, request abi.WriteRequest) (abi.WriteResponse, error) {
	f.keys, f.times = append(f.keys, request.IdempotencyKey), append(f.times, time.Now())
	return abi.WriteResponse{Pending: "token"}, f.writeErr
}

func (f *fixed) Poll(context.Context, abi.PollRequest) (abi.PollResponse, error) {
	f.polls++
	return abi.PollResponse{Results: []abi.PollResult{f.result}}, nil
}

func (f *fixed) cloud() Cloud {
	return Cloud{Plugin: f, Manifest: abi.Manifest{Name: "fixed", Kinds: []abi.Kind{{Name: "net"}}}}
}

func (f *fixed) create(t *testing.T) error {
	model, err := plan.Expand(f.cloud().Manifest.Kinds, []abi.Task{{Kind: "net", Name: "a"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.Diff(model, nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = graph.Run(t.Context(), (&Run{Cloud: f.cloud()}).Tasks(p), graph.Options{})
	return err
}

func TestFaultyListings(t *testing.T) {
	for want, plugin := range map[string]*fixed{
		"plugin fixed: it listed a net with no ID":          {page: abi.ObserveResponse{Items: []abi.Item{{Name: "a"}}}},
		"plugin fixed: its list of the kind net never ends": {page: abi.ObserveResponse{Next: "again"}},
		"timed out after 2m0s: no reply":                    {readErr: errBusy},
		"bad token":                                         {readErr: &abi.Error{Class: abi.ErrorFatal, Message: "bad token"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := plugin.cloud().Observe(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestAForbiddenListingIsLeftToThePlan(t *testing.T) {
	refusal := &abi.Error{Class: abi.ErrorForbidden, Message: "not yours"}
	world, err := (&fixed{readErr: refusal}).cloud().Observe(t.Context())
	if err != nil || !errors.Is(world["net"].Forbidden, refusal) {
		t.Errorf("got %v, %v", world, err)
	}
}

func TestFailedWritesAreNotRepeated(t *testing.T) {
	for _, plugin := range []*fixed{
		{writeErr: &abi.Error{Class: abi.ErrorCapacity, Message: "sold out"}},
		{result: abi.PollResult{State: abi.PollFailed, Error: &abi.Error{Class: abi.ErrorRetry, Message: "sold out"}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := plugin.create(t)
			if err == nil || !strings.Contains(err.Error(), "create net/a") || !strings.Contains(err.Error(), "sold out") || len(plugin.keys) != 1 {
				t.Errorf("got %v after %d writes", err, len(plugin.keys))
			}
		})
	}
}

func TestARepeatedWriteKeepsItsKeyAndWaitsAsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plugin := &fixed{writeErr: &abi.Error{Class: abi.ErrorRetry, Message: "slow down", RetryAfterMS: 60_000}}
		if err := plugin.create(t); err == nil || !strings.Contains(err.Error(), "slow down") || len(plugin.keys) < 2 {
			t.Fatalf("got %v after %d writes", err, len(plugin.keys))
		}
		if plugin.keys[0] == "" || plugin.keys[0] != plugin.keys[1] || plugin.times[1].Sub(plugin.times[0]) < time.Minute {
			t.Errorf("sent %q at %v", plugin.keys[:2], plugin.times[:2])
		}
	})
}

func TestAWriteThatNeverEndsCostsFewPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plugin := &fixed{result: abi.PollResult{State: abi.PollPending}}
		if err := plugin.create(t); !errors.Is(err, context.DeadlineExceeded) || plugin.polls > 400 {
			t.Errorf("got %v after %d polls", err, plugin.polls)
		}
	})
}
