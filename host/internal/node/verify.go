package node

import (
	"context"
	"time"
)

// Verify gives the login up unless the machine answers on it in time, so that the
// next connection makes a new one. A machine that loses power closes nothing.
func (g *Gateway) Verify(ctx context.Context, patience time.Duration) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return
	}
	conn := g.conn
	if conn == nil {
		return
	}
	answered := make(chan bool, 1)
	go func() {
		_, _, err := conn.client.SendRequest("keepalive@openssh.com", true, nil)
		answered <- err == nil
	}()
	select {
	case <-ctx.Done():
		return
	case <-g.life.Done():
		return
	case alive := <-answered:
		if alive {
			return
		}
	case <-time.After(patience):
	}
	conn.Close()
	g.conn = nil
}
