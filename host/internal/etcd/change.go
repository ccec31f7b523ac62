package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// changePatience outlasts etcd's rule that a member which takes a removal must
	// have been connected to a majority of the rest for five seconds.
	changePatience = 30 * time.Second
	// requestPatience outlasts etcd's own limit on a request, so that it says why.
	requestPatience = 10 * time.Second
)

// RemoveMember removes a member, if it is one, through another that has a quorum.
// etcd itself refuses if the rest would have none.
func (c *Cluster) RemoveMember(ctx context.Context, id uint64) error {
	type request struct {
		ID uint64 `json:"ID,string"`
	}
	err := persist(ctx, changePatience, func(ctx context.Context) error {
		views, found := c.survey(ctx, func(v view) bool { return v.quorum && v.Header.Member != id })
		if !found {
			return fmt.Errorf("no other member has a quorum: %s", faults(views))
		}
		if other := views[len(views)-1]; other.lists(id) {
			return tell(ctx, c, other.machine, "cluster/member/remove", request{id})
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("removing the member %x from etcd: %w; `slipway status` shows each member's health", id, err)
	}
	return nil
}

// MoveLeader makes a voting member the leader, if it is not.
func (c *Cluster) MoveLeader(ctx context.Context, to uint64) error {
	type request struct {
		To uint64 `json:"targetID,string"`
	}
	err := persist(ctx, changePatience, func(ctx context.Context) error {
		views, found := c.survey(ctx, func(v view) bool { return v.quorum && (v.Leader == v.Header.Member || v.Leader == to) })
		if !found {
			return errors.New("no leader answers: " + faults(views))
		}
		if leader := views[len(views)-1]; leader.Leader != to {
			return tell(ctx, c, leader.machine, "maintenance/transfer-leadership", request{to})
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("making the member %x etcd's leader: %w; `slipway status` shows each member's health", to, err)
	}
	return nil
}

func tell[Request any](ctx context.Context, c *Cluster, machine Machine, path string, request Request) error {
	s, end, err := c.connect(ctx, machine)
	if err != nil {
		return err
	}
	defer end()
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	_, err = call[struct{}](ctx, s, path, request)
	return err
}
