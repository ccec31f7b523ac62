package steps

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

// inbox takes the assets that the host sends, in whatever order they come.
type inbox struct {
	store assets.Store

	mu     sync.Mutex
	orders map[string]*order

	closed chan struct{}
	cause  error // set before closed is closed
}

type order struct {
	asset assets.Asset
	done  chan struct{}
	path  string
	err   error
}

func newInbox(store assets.Store, input *bufio.Reader) *inbox {
	in := &inbox{store: store, orders: map[string]*order{}, closed: make(chan struct{})}
	go func() {
		defer close(in.closed)
		for in.cause == nil {
			in.cause = in.next(input)
		}
	}()
	return in
}

// receive calls ask, unless the asset is on order already, and waits for it.
func (in *inbox) receive(ctx context.Context, asset assets.Asset, ask func()) (string, error) {
	in.mu.Lock()
	o, ordered := in.orders[asset.SHA256]
	if !ordered {
		o = &order{asset: asset, done: make(chan struct{})}
		in.orders[asset.SHA256] = o
	}
	in.mu.Unlock()
	if !ordered {
		ask()
	}
	select {
	case <-o.done:
	case <-ctx.Done():
		return "", ctx.Err()
	case <-in.closed:
	}
	select {
	case <-o.done:
		return o.path, o.err
	default:
		return "", fmt.Errorf("the host stopped sending before %s arrived: %w", asset, in.cause)
	}
}

func (in *inbox) next(input *bufio.Reader) error {
	line, err := input.ReadBytes('\n')
	if err != nil {
		return err
	}
	var transfer protocol.Transfer
	if err := json.Unmarshal(line, &transfer); err != nil {
		return err
	}
	in.mu.Lock()
	o := in.orders[transfer.SHA256]
	in.mu.Unlock()
	if o == nil || o.path != "" || o.err != nil {
		return fmt.Errorf("it sent %s unasked", transfer.SHA256)
	}
	body := io.LimitReader(input, transfer.Size)
	o.path, o.err = in.store.Put(o.asset, body)
	close(o.done)
	_, err = io.Copy(io.Discard, body) // what a failed Put left unread
	return err
}
