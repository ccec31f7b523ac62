package atomicfile

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// TakeTurn is for a caller that reads a file, changes it and writes it back. It waits for the others in that
// folder, and removes what killed ones left. Where a folder cannot be locked it does neither.
func TakeTurn(ctx context.Context, path string) (done func(), err error) {
	turn := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	if held, _ := turn.TryLockContext(ctx, 20*time.Millisecond); held {
		Sweep(path)
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return func() { _ = turn.Close() }, nil
}
