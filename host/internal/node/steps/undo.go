package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

// guarded runs work, and carries out the plan's Undo if it fails.
func (r *runner) guarded(ctx context.Context, work func() error) error {
	undo := r.plan.Undo
	if undo == nil {
		return work()
	}
	kept := r.path(workDir, undo.Unit+".kept")
	if err := r.keep(kept); err != nil {
		return fmt.Errorf("keeping a copy of %s: %w", undo.Unit, err)
	}
	failure := work()
	if failure != nil {
		j := job{r, protocol.Step{}}
		j.step.Name = "put " + undo.Unit + " back as it was"
		r.emit(protocol.Event{Note: j.step.Name})
		var err error
		for _, file := range undo.Files {
			err = errors.Join(err, copyExactly(kept+"/"+url.PathEscape(file), r.path(file)))
		}
		if err := errors.Join(err, j.exec(ctx, "systemctl", "daemon-reload"), j.exec(ctx, "systemctl", "restart", undo.Unit)); err != nil {
			r.log.Printf("%s: failed: %v", j.step.Name, err)
			return errors.Join(failure, err)
		}
	}
	// Half a folder must not pass for a copy.
	return errors.Join(failure, os.Rename(kept, kept+".partial"), os.RemoveAll(kept+".partial"))
}

// keep copies the files to a folder. One that a run left unfinished has the last that worked.
func (r *runner) keep(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	partial := folder + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	for _, file := range r.plan.Undo.Files {
		if err := copyExactly(r.path(file), partial+"/"+url.PathEscape(file)); err != nil {
			return err
		}
	}
	return os.Rename(partial, folder)
}

// copyExactly keeps the mode, and can replace a program that is running.
func copyExactly(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return atomicfile.Write(to, data, info.Mode().Perm())
}
