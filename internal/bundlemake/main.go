// Bundlemake makes an offline bundle out of conda-forge packages, Go modules and Debian, for machines that cannot
// reach upstream's downloads. `make bundle` runs it, and docs/assets.md describes the result.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/machineimage"
)

func main() {
	out := flag.String("o", "dist/bundle", "the bundle's `folder`")
	simulated := flag.String("simulated", "", "also make the bundle for tests on simulated clouds, in this `folder`")
	imageOnly := flag.String("machine-image", "", "only build the machine image, as this `file` and with the arguments as extra packages: the one step that needs root")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *imageOnly != "" {
		err = machineimage.Build(ctx, *imageOnly, os.Stdout, flag.Args()...)
	} else {
		err = makeBundle(ctx, *out, *simulated)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bundle:", err)
		os.Exit(1)
	}
}

func makeBundle(ctx context.Context, out, simulated string) error {
	if runtime.GOOS != "linux" || libraryDirs[runtime.GOARCH] == "" {
		return errors.New("a bundle is made on the kind of machine that it is for; use Linux on amd64 or arm64")
	}
	started := time.Now()
	dir, err := os.UserCacheDir()
	if err != nil {
		return fmt.Errorf("%w; set XDG_CACHE_HOME", err)
	}
	c, err := openCache(ctx, filepath.Join(dir, "slipway-dev"), os.Stderr)
	if err != nil {
		return err
	}
	defer c.close()

	r, err := makeParts(ctx, c)
	if err != nil {
		return err
	}
	if err := r.addHelm(ctx); err != nil {
		return err
	}
	if err := assemble(out, r.parts); err != nil {
		return err
	}
	if simulated != "" {
		if err := r.addSimulated(ctx); err != nil {
			return err
		}
		if err := assemble(simulated, r.parts); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "bundle: %s is ready (%.0f s)\n", out, time.Since(started).Seconds())
	return nil
}
