package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
)

// filesMember is where the plugin's files are in the document that is sealed.
const filesMember = "plugin_data"

// sharedHold writes a shared store under a lease.
type sharedHold struct {
	*lease
	store *shared

	mu sync.Mutex
	// opened, unless it is nil, is what the store holds. It spares decrypting for each save.
	opened *contents
}

func (h *sharedHold) release() {
	h.store.mu.Lock()
	if h.store.held == h.lease {
		h.store.held = nil
	}
	h.store.mu.Unlock()
	h.lease.release()
}

func (h *sharedHold) stored() ([]byte, error) { return h.record().stored() }

func (h *sharedHold) writeStored(stored []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.replace(stored, nil)
}

func (h *sharedHold) erase() error { return h.writeStored(nil) }

// replace is called with mu held.
func (h *sharedHold) replace(stored []byte, opened *contents) error {
	err := h.cell.fit(stored)
	if err == nil {
		err = h.write(func(r *record) { r.State = stored })
	}
	if _, lost := errors.AsType[*LostError](err); lost {
		return err
	} else if err != nil {
		return fmt.Errorf("saving the state in %s: %w", h.store, err)
	}
	h.opened = opened
	return nil
}

func (h *sharedHold) unpack(stored []byte) (contents, error) { return h.store.unpack(stored) }

func (s *shared) unpack(stored []byte) (all contents, err error) {
	name := s.cell.String()
	if all.document, err = openWhole(stored, name, s.options.Keys); err != nil {
		return all, err
	}
	var known struct {
		Recipients []string          `json:"recipients"`
		Files      map[string][]byte `json:"plugin_data"`
	}
	if err := json.Unmarshal(all.document, &known); err != nil {
		return all, damaged(name, err)
	}
	if all.recipients, all.files = known.Recipients, known.Files; len(all.files) > 0 {
		all.document, err = withFiles(all.document, nil)
	}
	return all, err
}

// withFiles returns a document that has these files of the plugin's, and no others.
func withFiles(document []byte, files map[string][]byte) (_ []byte, err error) {
	members := map[string]json.RawMessage{}
	if err := json.Unmarshal(document, &members); err != nil {
		return nil, err
	}
	if delete(members, filesMember); len(files) > 0 {
		if members[filesMember], err = json.Marshal(files); err != nil {
			return nil, err
		}
	}
	return json.MarshalIndent(members, "", "  ")
}

func (h *sharedHold) pack(all contents) ([]byte, error) {
	if len(all.document) == 0 {
		return nil, nil
	}
	stored, err := all.seal()
	if err != nil {
		return nil, err
	}
	return stored, h.cell.fit(stored)
}

func (c contents) seal() (_ []byte, err error) {
	if len(c.files) > 0 {
		if c.document, err = withFiles(c.document, c.files); err != nil {
			return nil, err
		}
	}
	return sealWhole(c.document, c.recipients)
}

// open is called with mu held. Where there is no state, it returns empty contents.
func (h *sharedHold) open() (contents, error) {
	if stored := h.record().State; h.opened == nil && len(stored) > 0 {
		all, err := h.unpack(stored)
		if err != nil {
			return contents{}, err
		}
		h.opened = &all
	}
	if h.opened == nil {
		return contents{}, nil
	}
	return *h.opened, nil
}

// put is called with mu held.
func (h *sharedHold) put(all contents) error {
	stored, err := all.seal()
	if err != nil {
		return err
	}
	return h.replace(stored, &all)
}

func (h *sharedHold) save(document []byte, recipients []string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, err := h.open()
	if err != nil {
		return err
	}
	if bytes.Equal(document, all.document) {
		return h.check()
	}
	all.document, all.recipients = document, recipients
	return h.put(all)
}

// Files finds none in a state that cannot be opened, which only `destroy --id` goes on with.
func (h *sharedHold) Files(context.Context) (map[string][]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, _ := h.open()
	return all.files, nil
}

func (h *sharedHold) Change(change func(map[string][]byte) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, unopened := h.open()
	files := map[string][]byte{}
	maps.Copy(files, all.files)
	switch err := change(files); {
	case err != nil:
		return err
	case unopened != nil:
		return unopened
	case len(all.document) == 0:
		return errors.New("the plugin has no folder, since the cluster has no state")
	}
	all.files = files
	return h.put(all)
}

func (s *shared) PluginData(lock *Lock) PluginData {
	if lock != nil {
		if held, ok := lock.hold.(*sharedHold); ok {
			return PluginData{Kept: held}
		}
	}
	return PluginData{Kept: &filesView{store: s}}
}

// filesView reads the plugin's files once, when they are first asked for. Most plugins have none.
type filesView struct {
	store *shared

	mu     sync.Mutex
	opened *contents
}

func (v *filesView) Files(ctx context.Context) (map[string][]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened == nil {
		var all contents
		stored, err := v.store.stored(ctx)
		if err == nil {
			all, err = v.store.unpack(stored)
		}
		if err != nil && !errors.Is(err, ErrNone) {
			return nil, err
		}
		v.opened = &all
	}
	return v.opened.files, nil
}

func (v *filesView) Change(func(map[string][]byte) error) error {
	return errors.New("the plugin's files cannot be saved without the state's lock")
}
