package node

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/host/internal/outside"
)

// Gateway makes connections from a machine. They share one login, which is made
// when it is first needed, and again if it is lost.
type Gateway struct {
	name  string
	login func() Login
	// turn guards conn. Unlike with a mutex, the wait for it can be given up.
	turn chan struct{}
	conn *Conn
	// life ends with Close. A dial may outlive its request, as net/http's do.
	life context.Context
	end  context.CancelFunc
}

// NewGateway returns the gateway on the named machine.
func NewGateway(name string, login func() Login) *Gateway {
	life, end := context.WithCancel(context.Background())
	return &Gateway{name: name, login: login, turn: make(chan struct{}, 1), life: life, end: end}
}

// DialContext connects to an address as the machine sees it.
func (g *Gateway) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := g.connect(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := conn.client.DialContext(ctx, network, address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, fmt.Errorf("%s cannot reach %s: %s", g.name, address, refusal.Message)
	} else if err != nil {
		return nil, fmt.Errorf("connecting to %s from %s: %w", address, g.name, err)
	}
	return socket, nil
}

// Open logs in now.
func (g *Gateway) Open(ctx context.Context) error {
	_, err := g.connect(ctx)
	return err
}

func (g *Gateway) connect(ctx context.Context) (*Conn, error) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if g.life.Err() != nil {
		return nil, net.ErrClosed
	}
	if g.conn != nil {
		select {
		case <-g.conn.closed:
		default:
			return g.conn, nil
		}
	}
	login := g.login()
	if login.Address == "" {
		return nil, fmt.Errorf("the way leads through %s, which no apply has finished making", g.name)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.life, cancel)()
	conn, err := Dial(ctx, login)
	if refusal, ok := errors.AsType[*outside.Refusal](err); ok {
		return nil, refusal
	} else if err != nil {
		// Not wrapped: a wrong key here is not that of the machine behind it.
		return nil, fmt.Errorf("no SSH login to %s at %s: %s", g.name, login.Address, err.Error())
	}
	g.conn = conn
	return conn, nil
}

// Close ends the connections, and any login under way. A nil Gateway has none.
func (g *Gateway) Close() {
	if g == nil {
		return
	}
	g.end()
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	if g.conn != nil {
		g.conn.Close()
	}
}
