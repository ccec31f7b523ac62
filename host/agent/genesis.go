package agent

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway/slipway/host/internal/genesis"
)

func runGenesis(ctx context.Context, verb string) error {
	var node genesis.Node
	switch verb {
	case "start":
		signal.Ignore(syscall.SIGHUP) // an order that has arrived is carried out without the host
		return node.Start(ctx, os.Stdin)
	case "stop":
		return node.Stop(ctx)
	case "follow":
		return node.Follow(ctx, os.Stdout)
	case "pod":
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
		defer stop()
		return node.Run(ctx)
	}
	return fmt.Errorf("genesis has no %q", verb)
}
