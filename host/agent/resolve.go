package agent

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// resolve, run in a pod, waits until the cluster's DNS knows a name.
func resolve(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	// A query sent before the Service's rules exist is lost, so new ones go out
	// while older ones still wait.
	answers := make(chan error)
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	last := context.DeadlineExceeded
	for {
		select {
		case <-ticker.C:
			go func() {
				attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
				defer cancel()
				// Each has a resolver of its own, since one would merge them.
				_, err := new(net.Resolver).LookupIP(attempt, "ip4", name)
				select {
				case answers <- err:
				case <-ctx.Done():
				}
			}()
		case last = <-answers:
			if last == nil {
				fmt.Println(protocol.Resolved)
				return nil
			}
		case <-ctx.Done():
			return fmt.Errorf("DNS does not answer: %w", last)
		}
	}
}
