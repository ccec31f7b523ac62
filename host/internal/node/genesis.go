package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

func (c *Conn) genesis(ctx context.Context, verb string, stdin io.Reader, stdout io.Writer) error {
	return c.script(ctx, stdin, stdout, `exec "$@"`, protocol.AgentPath, "genesis", verb)
}

// StartGenesis is [genesis.Node.Start] on the machine.
func (c *Conn) StartGenesis(ctx context.Context, order genesis.Order) error {
	data, err := json.Marshal(order)
	if err != nil {
		return err
	}
	return c.genesis(ctx, "start", bytes.NewReader(data), nil)
}

// StopGenesis is [genesis.Node.Stop] on the machine.
func (c *Conn) StopGenesis(ctx context.Context) error { return c.genesis(ctx, "stop", nil, nil) }

// FollowGenesis passes on each status of the machine's genesis pod, and returns after the last.
func (c *Conn) FollowGenesis(ctx context.Context, report func(genesis.Status)) error {
	from, to := io.Pipe()
	defer func() { _ = from.Close() }()
	go func() { _ = to.CloseWithError(c.genesis(ctx, "follow", nil, to)) }()
	for lines := json.NewDecoder(from); ; {
		var status genesis.Status
		if err := lines.Decode(&status); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		if report(status); status.Ended {
			return nil
		}
	}
}
