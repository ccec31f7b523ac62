package host

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/state"
)

const recipientKind = "recipient"

// Recipient returns the public half of the user's age key, for [RekeyOptions.Add].
// If the user has no key it makes one, and sends an [EventNotice].
func Recipient(options Options) (string, error) {
	c := newCluster(options)
	keys := c.keyring()
	recipient, made, err := keys.Recipient()
	if made {
		c.notice("Made an age key in %s. Keep a copy in a safe place, and share only its public half.", keys.File)
	}
	return recipient, c.safe(err)
}

// RekeyOptions say what [Cluster.Rekey] changes.
type RekeyOptions struct {
	// Add and Remove are age public keys.
	Add, Remove []string
	// Leave allows a change after which the user's own key no longer opens the state.
	Leave bool
	// Confirm is as in [ChangeOptions].
	Confirm func(*Plan) error
}

// Rekey changes whom the state is encrypted to, and needs the key of one of them. It changes
// neither the backups nor the cluster's own keys: the plan's warnings say what follows from that.
func (c *Cluster) Rekey(ctx context.Context, options RekeyOptions) (*Plan, error) {
	report, err := c.rekey(ctx, options)
	return report, c.safe(err)
}

func (c *Cluster) rekey(ctx context.Context, options RekeyOptions) (*Plan, error) {
	if err := errors.Join(state.CheckRecipients(options.Add, "add"), state.CheckRecipients(options.Remove, "remove")); err != nil {
		return nil, err
	}
	lock, err := c.store.Lock(ctx, "state rekey")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	s, err := c.unsealed(ctx)
	if err != nil {
		return nil, err
	}
	next, err := state.ChangeRecipients(s.Recipients, options.Add, options.Remove)
	if err != nil {
		return nil, err
	}
	leaving := !sharesAny(next, c.keyring().Recipients())
	if leaving && !options.Leave {
		return nil, errors.New("that would remove your own key, and you could neither read the state again nor undo it; have another recipient remove you, or pass --leave if you do mean it")
	}
	report := c.planRekey(ctx, s.Recipients, next, options)
	if leaving {
		report.warn("your own key will no longer open the state")
	}
	if options.Confirm != nil {
		if err := options.Confirm(report); err != nil {
			return report, err
		}
	}
	if len(report.Changes) == 0 {
		return report, nil
	}
	return report, lock.Writer(s).Update(func(s *state.State) { s.Recipients = next })
}

func (c *Cluster) planRekey(ctx context.Context, current, next []string, options RekeyOptions) *Plan {
	report := &Plan{Changes: []Change{}}
	added, removed := without(next, current), without(current, next)
	for _, recipient := range added {
		report.Changes = append(report.Changes, Change{Action: ActionCreate, Kind: recipientKind, Name: recipient, Fields: []Field{}, Reason: "can then read the state, with all the cluster's keys"})
	}
	for _, recipient := range removed {
		report.Changes = append(report.Changes, Change{Action: ActionDelete, Kind: recipientKind, Name: recipient, Fields: []Field{}})
	}
	for _, recipient := range options.Remove {
		if recipient = strings.TrimSpace(recipient); !slices.Contains(current, recipient) {
			report.warn("%s is not a recipient; `slipway state show` lists them", state.ShortRecipient(recipient))
		}
	}
	if len(removed) > 0 {
		report.warn("whoever is removed can still open the backups and the copies of the state made so far, old versions in a bucket too, " +
			"and keeps the CAs' keys, the SSH key and any kubeconfig, which all go on working")
		report.warn("take away their access to the state's store, the cloud and the machines' SSH port; `slipway certs rotate-ca` ends their kubeconfigs, " +
			"but only a new cluster ends the SSH key and the key for service accounts")
	}
	if backups, _ := c.ListBackups(ctx, ListBackupsOptions{Unopened: true}); len(backups) > 0 && len(report.Changes) > 0 {
		report.warn("each backup stays encrypted to the recipients of its time; take a new one with `slipway backup`, and keep a key that opens the old ones for as long as you keep those")
	}
	return report
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return slices.Contains(others, entry) })
}

func sharesAny(list, others []string) bool { return len(without(list, others)) < len(list) }
