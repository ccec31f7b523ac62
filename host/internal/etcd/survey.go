package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/host/internal/fork"
)

// answerPatience outlasts an election, which takes a second or two.
const answerPatience = 4 * time.Second

// status is a member's account of itself.
type status struct {
	Header struct {
		Member uint64 `json:"member_id,string"`
	} `json:"header"`
	Version string `json:"version"`
	Leader  uint64 `json:"leader,string"`
	Applied uint64 `json:"raftAppliedIndex,string"`
	Learner bool   `json:"isLearner"`
	// Errors has the whole cluster's alarms.
	Errors []string `json:"errors"`
}

// entry is a line of the member list.
type entry struct {
	ID       uint64   `json:"ID,string"`
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	Learner  bool     `json:"isLearner"`
}

// view is what one machine's etcd says.
type view struct {
	machine Machine
	status
	// list is nil if it gave none, as a learner never does.
	list []entry
	// quorum says that a majority vouched for the list.
	quorum bool
	// err is why it has no quorum, unless it is a learner.
	err error
}

func (v view) lists(id uint64) bool {
	return slices.ContainsFunc(v.list, func(e entry) bool { return e.ID == id })
}

func (s session) status(ctx context.Context) (status, error) {
	return call[status](ctx, s, "maintenance/status", struct{}{})
}

func (s session) list(ctx context.Context, linearizable bool) ([]entry, error) {
	type request struct {
		Linearizable bool `json:"linearizable"`
	}
	type reply struct {
		Members []entry `json:"members"`
	}
	got, err := call[reply](ctx, s, "cluster/member/list", request{linearizable})
	return got.Members, err
}

func (c *Cluster) ask(ctx context.Context, machine Machine) view {
	v := view{machine: machine}
	s, end, err := c.connect(ctx, machine)
	if v.err = err; err != nil {
		return v
	}
	defer end()
	limited, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	if v.status, v.err = s.status(limited); v.err != nil || v.Learner {
		return v
	}
	if v.list, v.err = s.list(limited, false); v.err != nil {
		return v
	}
	// A read fails if the leader changes meanwhile.
	if persist(limited, answerPatience, func(ctx context.Context) error {
		list, err := s.list(ctx, true)
		if err != nil {
			return err
		}
		now, err := s.status(ctx)
		if err == nil {
			v.list, v.status, v.quorum = list, now, true
		}
		return err
	}) != nil {
		v.err = errors.New("it answers, but is not part of a quorum")
	}
	return v
}

// survey asks every machine at once, until all have answered or one view is enough.
// That one is then the last.
func (c *Cluster) survey(ctx context.Context, enough func(view) bool) (views []view, found bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Each answer is the way to get a view, so that a panic is repeated here. One that comes too late is dropped.
	answers, asked := make(chan func() view, len(c.machines)), 0
	for _, machine := range c.machines {
		if machine.Dial != nil {
			asked++
			var asking fork.WaitGroup
			var v view
			asking.Go(func() {
				defer func() { answers <- func() view { asking.Wait(); return v } }()
				v = c.ask(ctx, machine)
			})
		}
	}
	for range asked {
		v := (<-answers)()
		if views = append(views, v); enough(v) {
			return views, true
		}
	}
	slices.SortFunc(views, func(a, b view) int { return strings.Compare(a.machine.Name, b.machine.Name) })
	return views, false
}

// best returns the view to believe: one with a quorum, or else the one that has
// applied the most. A removed member has no quorum, and has missed what came after.
func best(views []view) (view, error) {
	var chosen view
	for _, v := range views {
		// One that has applied its own removal may be level with the others.
		if v.lists(v.Header.Member) && (chosen.list == nil || v.quorum && !chosen.quorum || v.quorum == chosen.quorum && v.Applied > chosen.Applied) {
			chosen = v
		}
	}
	if chosen.list == nil {
		return chosen, fmt.Errorf("no member of etcd answers: %s", faults(views))
	}
	return chosen, nil
}

func faults(views []view) string {
	var each []string
	for _, v := range views {
		if v.err != nil {
			each = append(each, fmt.Sprintf("%s: %v", v.machine.Name, v.err))
		}
	}
	if len(each) == 0 {
		return "no control plane with a voting member is left to ask"
	}
	return strings.Join(each, "; ")
}
