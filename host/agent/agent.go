// Package agent is the program that Slipway uploads to each machine. Its command
// line is private to the Slipway that carries it, but for "await" and "copy": a
// CCM's pod runs those with whichever agent its node or its image has.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway/slipway/host/internal/node/reset"
	"github.com/slipway/slipway/host/internal/node/routes"
	"github.com/slipway/slipway/host/internal/node/steps"
)

// Main runs the agent with the process's arguments, and returns its exit status.
func Main() int {
	if err := dispatch(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "slipway-node:", err)
		return 1
	}
	return 0
}

func dispatch(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "run":
		// Losing the host must not cut a step short. The signals are caught and not
		// ignored, since the programs that we start would inherit the latter.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
		if err := os.Setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"); err != nil {
			return err
		}
		return steps.Run(ctx, "/", os.Stdin, os.Stdout)
	case len(args) == 1 && args[0] == "reset":
		return reset.Run(ctx)
	case len(args) == 2 && args[0] == "routes":
		return serve(ctx, args[1], routes.Serve)
	case len(args) == 2 && args[0] == "shortcut":
		return serve(ctx, args[1], routes.Shortcut)
	case len(args) == 2 && args[0] == "genesis":
		return runGenesis(ctx, args[1])
	case len(args) == 2 && args[0] == "relay":
		return serve(ctx, args[1], routes.Relay)
	case len(args) == 2 && args[0] == "resolve":
		return resolve(ctx, args[1])
	case len(args) >= 4 && args[0] == "await":
		return await(ctx, args[1], args[2], args[3:])
	case len(args) == 2 && args[0] == "copy":
		return copySelf(args[1])
	}
	return errors.New("this is Slipway's node agent, which only Slipway starts")
}

// serve runs a service with the configuration in a file.
func serve[Config any](ctx context.Context, path string, service func(context.Context, Config) error) error {
	var config Config
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		return err
	}
	return service(ctx, config)
}
