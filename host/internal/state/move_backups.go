package state

import (
	"fmt"
	"io"
	"slices"

	"github.com/slipway/slipway/host/internal/storage"
)

// missingBackups returns those that the destination lacks. A file appears whole or not
// at all, and is named after its time and cluster, so one that is there is not copied again.
func (m *mover) missingBackups() (missing []storage.File, err error) {
	from, to := m.from.store.Backups(), m.to.store.Backups()
	if from == nil {
		return nil, nil
	}
	files, err := from.List(m.to.ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the backups in %s: %w", from, err)
	}
	if to == nil || len(files) == 0 {
		m.report.BackupsLeft = len(files)
		return nil, nil
	}
	there, err := to.List(m.to.ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the backups in %s: %w", to, err)
	}
	for _, file := range files {
		if i := slices.IndexFunc(there, func(other storage.File) bool { return other.Name == file.Name }); i < 0 {
			missing = append(missing, file)
		} else if there[i].Size != file.Size {
			return nil, fmt.Errorf("%s and %s differ, and a move overwrites no backup; rename or delete one", from.Path(file.Name), to.Path(file.Name))
		}
	}
	m.report.Backups = len(files)
	return missing, nil
}

func (m *mover) copyBackups(files []storage.File) error {
	from, to := m.from.store.Backups(), m.to.store.Backups()
	for _, file := range files {
		if _, err := to.Put(m.to.ctx, file.Name, func(out io.Writer) error {
			in, err := from.Open(m.to.ctx, file.Name)
			if err != nil {
				return err
			}
			defer in.Close()
			size, err := io.Copy(out, in)
			if err == nil && size != file.Size {
				err = fmt.Errorf("%d bytes came of %d", size, file.Size)
			}
			return err
		}); err != nil {
			return fmt.Errorf("copying the backup %s: %w", from.Path(file.Name), err)
		}
	}
	return nil
}
