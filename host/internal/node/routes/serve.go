package routes

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"os/exec"
	"time"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// Serve keeps the node's pod network right until ctx ends.
func Serve(ctx context.Context, config protocol.Routes) error {
	pods, err := netip.ParsePrefix(config.Pods)
	if err != nil {
		return err
	}
	if err := masquerade(ctx, pods); err != nil {
		return err
	}
	started := time.Now()
	var logged string
	for {
		client, err := newClient()
		if err == nil {
			err = follow(ctx, client, config.Server, func(peers map[string]peer) error { return configure(config, pods, peers) })
			client.CloseIdleConnections()
		}
		if err != nil && err.Error() != logged {
			logged = err.Error()
			log.Print(logged)
		}
		// A new node is not Ready until this has worked, so at first it is eager.
		pause := 5 * time.Second
		if time.Since(started) < 2*time.Minute {
			pause = 100 * time.Millisecond
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// masquerade gives the node's address to pods' traffic that leaves the cluster.
// The bridge plugin's own option would do so between nodes too.
func masquerade(ctx context.Context, pods netip.Prefix) error {
	iptables := func(verb string) *exec.Cmd {
		return exec.CommandContext(ctx, "iptables", "--wait", "--table", "nat", verb, "POSTROUTING",
			"--source", pods.String(), "!", "--destination", pods.String(), "--jump", "MASQUERADE")
	}
	if iptables("--check").Run() == nil {
		return nil
	}
	if output, err := iptables("--append").CombinedOutput(); err != nil {
		return fmt.Errorf("iptables: %w: %s", err, output)
	}
	return nil
}
