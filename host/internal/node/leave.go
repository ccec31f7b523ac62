package node

import "context"

// StopAPIServer tells a drained control plane's API server to stop, and does not wait for that.
func (c *Conn) StopAPIServer(ctx context.Context) error {
	return c.script(ctx, nil, nil, `for id in $(grep -lsx kube-apiserver /proc/[0-9]*/comm | cut -d / -f 3); do kill "$id"; done`)
}
