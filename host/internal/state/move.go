package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// MoveOptions are the settings of a [Move].
type MoveOptions struct {
	// Command is shown to whoever finds the locks taken, or the move unfinished.
	Command string
	// Keys must open the state, unless only the last step is left.
	Keys Keyring
	// Cluster, if set, is the name that the cluster must have.
	Cluster string
	// Add and Remove are as for [ChangeRecipients]. The destination never holds the state with the old recipients.
	Add, Remove []string
	// Note, if set, is what a [MovedError] advises at the old place.
	Note string
	// Confirm, if set, is called with both locks held, before anything is written.
	Confirm func(*Moved) error
}

// Moved describes a move.
type Moved struct {
	Cluster, From, To string
	Recipients        []string
	// Backups counts the files that are copied, and BackupsLeft those for which the destination has no room.
	// The old place keeps them all.
	Backups, BackupsLeft int
	// Resumed says that the state had already left the old place, and Already that nothing was left to do.
	Resumed, Already bool
}

// Move carries a state to another store, with the plugin's files and a copy of the backups. If both
// are one store, it changes only the recipients. Whenever it is cut short, at most one of the
// two holds a live state, and calling it again finishes it:
//
//  1. The destination gets the state inside a marker, which no command works from.
//  2. A marker that points there replaces the state at the old place. Until then the move can be given up.
//  3. The destination's marker gives way to the state in it.
func Move(ctx context.Context, from, to Store, options MoveOptions) (_ *Moved, err error) {
	m := &mover{MoveOptions: options, report: Moved{Cluster: options.Cluster, From: from.String(), To: to.String()}}
	if m.from, err = from.WithKeys(options.Keys).Lock(ctx, options.Command); err != nil {
		return nil, err
	}
	defer m.from.Release()
	if m.source, err = m.from.stored(); errors.Is(err, ErrNone) {
		return nil, fmt.Errorf("there is %w in %s to move; the cluster file must name the place where it is now", err, from)
	} else if err != nil {
		return nil, err
	}
	if same, err := m.from.covers(to); err != nil {
		return nil, err
	} else if same {
		return &m.report, m.stay()
	}
	if m.to, err = to.WithKeys(options.Keys).Lock(m.from.Context(), options.Command); err != nil {
		return nil, fmt.Errorf("at the destination: %w", err)
	}
	defer m.to.Release()
	if m.target, err = m.to.stored(); err != nil && !errors.Is(err, ErrNone) {
		return nil, err
	}
	if left := markerIn(m.source); left != nil && !left.arriving() {
		err = m.resume(left.Move)
	} else {
		err = m.start()
	}
	if err == nil && awaitsDeletion(m.from.store) {
		if err = m.from.erase(); err != nil {
			err = fmt.Errorf("%w; the state has moved to %s, but the old Secret cannot go until you run the command again", err, to)
		}
	}
	return &m.report, err
}

// covers reports whether a store is the locked one, perhaps by another name.
func (l *Lock) covers(other Store) (bool, error) {
	theirs, err := other.Holder(l.ctx)
	if err != nil || theirs == "" {
		return false, err
	}
	// On a full disk, the holders of two folders may both be nameless.
	if dir, isFolder := other.(folder); isFolder {
		own, isFolder := l.store.(folder)
		return isFolder && own.sameAs(dir), nil
	}
	ours, err := l.store.Holder(l.ctx)
	return ours == theirs, err
}

type mover struct {
	MoveOptions
	from, to *Lock
	// source and target are what the two stores held when they were locked.
	source, target []byte
	report         Moved
}

func (m *mover) confirm() error {
	if m.Confirm == nil {
		return nil
	}
	return m.Confirm(&m.report)
}

func (m *mover) checkName(name string) error {
	if m.Cluster != "" && name != m.Cluster {
		return fmt.Errorf("the state in %s is of the cluster %q, and not of %q; check the cluster file's name and state", m.from.store, name, m.Cluster)
	}
	m.report.Cluster = name
	return nil
}

// load returns a store's state, unsealed and with its new recipients.
func (m *mover) load(lock *Lock) (*State, error) {
	s, err := lock.store.Load(lock.ctx)
	if err != nil {
		return nil, err
	}
	if err := m.checkName(s.Cluster.Name); err != nil {
		return nil, err
	}
	if err := s.Unseal(m.Keys); err != nil {
		return nil, err
	}
	s.Recipients, err = ChangeRecipients(s.Recipients, m.Add, m.Remove)
	m.report.Recipients = s.Recipients
	return s, err
}

// needsRekey reads only the list that is in the clear, since the keys may no longer open the state.
func (m *mover) needsRekey(stored []byte) (_ bool, err error) {
	listed := listedRecipients(stored)
	m.report.Recipients, err = ChangeRecipients(listed, m.Add, m.Remove)
	return !slices.Equal(listed, m.report.Recipients), err
}

func (m *mover) rekey(lock *Lock) error {
	s, err := m.load(lock)
	if err != nil {
		return err
	}
	return lock.Writer(s).Update(func(*State) {})
}

// stay is a move to where the state is.
func (m *mover) stay() error {
	if _, err := m.from.store.Load(m.from.ctx); err != nil && !isKeyError(err) {
		return err
	}
	rekey, err := m.needsRekey(m.source)
	if err != nil {
		return err
	}
	m.report.Already = !rekey
	if err := m.confirm(); err != nil || !rekey {
		return err
	}
	return m.rekey(m.from)
}

func (m *mover) start() error {
	s, err := m.load(m.from)
	if err != nil {
		return err
	}
	if err := m.checkVacant(s); err != nil {
		return err
	}
	all, err := m.from.unpack(m.source)
	if err != nil {
		return err
	}
	s.Moves++
	if all.document, all.recipients, _, err = m.to.Writer(s).encode(); err != nil {
		return err
	}
	backups, err := m.missingBackups()
	if err != nil {
		return err
	}
	if err := m.confirm(); err != nil {
		return err
	}

	unmoved := func(err error) error {
		return fmt.Errorf("%w; the state is still in %s, so run the command again, or go on using it there", err, m.from.store)
	}
	if err := m.copyBackups(backups); err != nil {
		return unmoved(err)
	}
	this := &move{
		ID: rand.Text(), Cluster: s.Cluster.Name, ClusterID: s.Cluster.ID, Count: s.Moves,
		From: m.report.From, To: m.report.To, Command: m.Command, Note: m.Note,
	}
	stored, err := m.stage(this, all)
	if err != nil {
		return unmoved(err)
	}
	if err := m.from.writeMarker(this, nil); err != nil {
		return fmt.Errorf("%w; run the command again to finish the move", err)
	}
	return m.arrive(stored)
}

// stage writes the destination's marker, and returns the stored form that is in it.
func (m *mover) stage(this *move, all contents) (stored []byte, err error) {
	if m.to.store.PluginData(nil).Dir != "" {
		// The marker comes first, so that a second attempt knows the files for its own.
		if err := m.to.writeMarker(this, all.document); err != nil {
			return nil, err
		}
		return m.to.pack(all)
	}
	if stored, err = m.to.pack(all); err != nil {
		return nil, err
	}
	return stored, m.to.writeMarker(this, stored)
}

func (l *Lock) writeMarker(this *move, stored []byte) error {
	data, err := json.MarshalIndent(marker{Format: Format, Move: this, State: stored}, "", "  ")
	if err != nil {
		return err
	}
	return l.writeStored(append(data, '\n'))
}

func (m *mover) arrive(stored []byte) error {
	// The destination has the plugin's files, so any that cannot be deleted here are only litter.
	_, _ = m.from.pack(contents{})
	var tidy bytes.Buffer
	err := json.Indent(&tidy, stored, "", "  ")
	if err == nil {
		err = m.to.writeStored(tidy.Bytes())
	}
	if err != nil {
		return fmt.Errorf("%w; the state is safe in %s, but no command can use it until you run this one again", err, m.to.store)
	}
	return nil
}

// resume goes on from a marker at the old place.
func (m *mover) resume(left *move) error {
	if err := m.checkName(left.Cluster); err != nil {
		return err
	}
	stored, found := m.target, markerIn(m.target)
	arriving := found != nil && found.arriving() && found.Move.ID == left.ID
	switch {
	case arriving:
		stored = found.State
	case left.To != m.report.To:
		_, err := m.from.store.Load(m.from.ctx)
		return err
	case stored == nil:
		return fmt.Errorf("the state was moved to %s, which now holds none; check that this is the same service or cluster as then, and whether the cluster was destroyed", left.To)
	default:
		if s, err := m.to.store.Load(m.to.ctx); err != nil && !isKeyError(err) {
			return err
		} else if err == nil && s.Cluster.ID != left.ClusterID {
			return fmt.Errorf("the state was moved to %s, which now holds that of another cluster (%q, ID %s); check whether this one was destroyed", left.To, s.Cluster.Name, s.Cluster.ID)
		}
	}
	rekey, err := m.needsRekey(stored)
	if err != nil {
		return err
	}
	m.report.Resumed, m.report.Already = true, !arriving && !rekey
	if err := m.confirm(); err != nil {
		return err
	}
	if arriving {
		if err := m.arrive(stored); err != nil {
			return err
		}
	}
	if rekey {
		return m.rekey(m.to)
	}
	return nil
}
