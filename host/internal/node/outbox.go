package node

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

// outbox sends the assets that the agent asks for, in the plan's order.
type outbox struct {
	mu     sync.Mutex
	wanted map[string]bool
	wake   chan struct{}
}

func (o *outbox) add(sha256 string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.wanted == nil {
		o.wanted = map[string]bool{}
	}
	o.wanted[sha256] = true
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// next looks only among the plan's assets, so a machine cannot ask for others.
func (o *outbox) next(steps []protocol.Step) *assets.Asset {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, step := range steps {
		if step.Asset != nil && o.wanted[step.Asset.SHA256] {
			delete(o.wanted, step.Asset.SHA256)
			return step.Asset
		}
	}
	return nil
}

// send runs until ctx ends. Its error is about a file: a connection that breaks
// is the reader's to report.
func (o *outbox) send(ctx context.Context, steps []protocol.Step, files Files, to io.Writer) error {
	buffer := make([]byte, 1<<18)
	for {
		asset := o.next(steps)
		if asset == nil {
			select {
			case <-o.wake:
				continue
			case <-ctx.Done():
				return nil
			}
		}
		path, err := files.File(ctx, *asset)
		if err == nil {
			err = transfer(to, asset.SHA256, path, buffer)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func transfer(to io.Writer, sha256, path string, buffer []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	_ = json.NewEncoder(to).Encode(protocol.Transfer{SHA256: sha256, Size: info.Size()})
	body := &io.LimitedReader{R: file, N: info.Size()}
	for body.N > 0 {
		n, err := body.Read(buffer)
		if err != nil {
			return &os.PathError{Op: "send", Path: path, Err: err}
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return nil //nolint:nilerr // the agent has ended, and Run says why
		}
	}
	return nil
}
