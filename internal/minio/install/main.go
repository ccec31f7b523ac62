//go:build linux

// Command install fetches minio for the tests, once, and prints the folder that holds it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/slipway/slipway/internal/minio"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	dir, err := minio.Install(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
