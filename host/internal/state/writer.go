package state

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"sync"
)

// Writer lets many tasks change one state. Changes that arrive while it is
// saving share the next save, so the cost does not grow with their number.
type Writer struct {
	// lock is kept because the system would release it once it was collected.
	lock *Lock

	mu      sync.Mutex // guards the three fields below
	state   *State
	changes int
	sealed  []byte // the plain text of state.Sealed

	saving sync.Mutex
	saved  int
}

// Writer returns the way to change state while the lock is held. That of a nil
// lock saves nothing.
func (l *Lock) Writer(state *State) *Writer {
	return &Writer{lock: l, state: state}
}

// View calls read while no change is under way.
func (w *Writer) View(read func(*State)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	read(w.state)
}

// Amend calls change, whose effect is saved along with the next update.
func (w *Writer) Amend(change func(*State)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(w.state)
}

// Update calls change, and returns once its effect is in the store.
func (w *Writer) Update(change func(*State)) error {
	if w.lock == nil {
		return errors.New("the state cannot be saved without its lock")
	}
	w.mu.Lock()
	change(w.state)
	w.changes++
	mine := w.changes
	w.mu.Unlock()

	w.saving.Lock()
	defer w.saving.Unlock()
	if w.saved >= mine {
		return nil
	}
	data, recipients, upTo, err := w.encode()
	if err != nil {
		return err
	}
	if err := w.lock.save(data, recipients); err != nil {
		return err
	}
	w.saved = upTo
	return nil
}

func (w *Writer) encode() (data []byte, recipients []string, changes int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state.Secrets != nil {
		w.state.Secrets.Texts, w.state.Secrets.Recipients = w.state.Texts(), w.state.Recipients
		plain, err := json.Marshal(w.state.Secrets)
		if err != nil {
			return nil, nil, 0, err
		}
		if !bytes.Equal(plain, w.sealed) {
			sealed, err := seal(plain, w.state.Recipients)
			if err != nil {
				return nil, nil, 0, err
			}
			w.state.Sealed, w.sealed = sealed, plain
		}
	}
	w.state.Format = Format
	data, err = layOut(*w.state)
	return data, slices.Clone(w.state.Recipients), w.changes, err
}

// layOut indents a state as [json.MarshalIndent] does, but spares that the secrets,
// which are more than half of a large state and which it would scan byte by byte.
func layOut(s State) ([]byte, error) {
	sealed := s.Sealed
	if sealed != nil {
		s.Sealed = []byte{}
	}
	data, err := json.MarshalIndent(&s, "", "  ")
	opening := []byte("\n  \"secrets\": \"")
	before, after, found := bytes.Cut(data, opening)
	if !found {
		return append(data, '\n'), err
	}
	whole := make([]byte, 0, len(data)+base64.StdEncoding.EncodedLen(len(sealed))+1)
	whole = base64.StdEncoding.AppendEncode(append(append(whole, before...), opening...), sealed)
	return append(append(whole, after...), '\n'), nil
}
