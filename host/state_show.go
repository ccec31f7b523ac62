package host

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/host/internal/state"
)

// StateInfo says where a cluster's state is, and who can use it.
type StateInfo struct {
	// Location is a folder's path, or a URL.
	Location string `json:"location"`
	// LockedBy is empty if the lock is free. The holder of a lease may have died.
	LockedBy string `json:"locked_by,omitempty"`
	// Recipients are the age public keys that the state is encrypted to, and Yours those whose private half the user has.
	Recipients []string `json:"recipients"`
	Yours      []string `json:"yours"`
	// Problem, if set, is why the user cannot use the state, or should not trust it.
	Problem string `json:"problem,omitempty"`
}

// State describes the cluster's state. It needs no lock, no age key and no cloud.
func (c *Cluster) State(ctx context.Context) (*StateInfo, error) {
	holder, err := c.store.Holder(ctx)
	if err != nil {
		return nil, c.safe(err)
	}
	recipients, problem, err := c.recipients(ctx)
	if err != nil {
		return nil, c.safe(err)
	}
	info := &StateInfo{Location: printableLine(c.store.String()), LockedBy: printableLine(holder), Recipients: []string{}, Yours: []string{}}
	if problem != nil {
		info.Problem = c.safe(problem).Error()
	}
	yours := c.keyring().Recipients()
	for _, recipient := range recipients {
		info.Recipients = append(info.Recipients, printableLine(recipient))
		if slices.Contains(yours, recipient) {
			info.Yours = append(info.Yours, recipient)
		}
	}
	return info, nil
}

// recipients returns the sealed list if the user can read it, and otherwise the one in the clear.
func (c *Cluster) recipients(ctx context.Context) (recipients []string, problem, err error) {
	listed, err := state.ListedRecipients(ctx, c.store)
	if errors.Is(err, state.ErrNone) {
		return nil, errors.New("there is no state there yet; `slipway apply` makes it"), nil
	} else if err != nil {
		return nil, nil, err
	}
	s, problem := c.unsealed(ctx)
	if problem != nil {
		return listed, problem, nil
	}
	if !slices.Equal(listed, s.Recipients) {
		problem = errors.New("the list of recipients outside the encrypted state was edited, or has just changed; it counts for nothing, but find out who can write the store")
	}
	return s.Recipients, problem, nil
}
