package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

const pluginFile = "plugin.wasm"

func pluginBuildCommand() *cli.Command {
	return &cli.Command{
		Name:        "build",
		Usage:       "build a plugin that is written in Go",
		ArgsUsage:   "[DIR]",
		Description: "It needs Go on PATH. An earlier module is replaced only by one that Slipway can load.",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "out", Usage: "the `FILE` to write", DefaultText: pluginFile + " in DIR", TakesFile: true}},
		Action:      buildPlugin,
	}
}

func buildPlugin(c *cli.Context) error {
	if c.NArg() > 1 {
		return fmt.Errorf("unexpected argument %q; name one folder, and the module's file with --out", c.Args().Get(1))
	}
	dir := cmp.Or(c.Args().First(), ".")
	out := cmp.Or(c.String("out"), filepath.Join(dir, pluginFile))
	if err := checkBuild(dir, out); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()

	// Beside the result, so that a rename can put it in place.
	scratch, err := os.MkdirTemp(filepath.Dir(out), ".slipway-build-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; name another file with --out", out, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	built, err := filepath.Abs(filepath.Join(scratch, pluginFile))
	if err == nil {
		err = compileWasm(ctx, dir, built)
	}
	if err != nil {
		return err
	}
	plugin, err := host.InspectPlugin(ctx, built, host.Options{})
	if err != nil {
		// The loader speaks to a plugin's users, and of the file that they named.
		why := strings.NewReplacer(built, pluginFile, "; report this to the plugin's author", "").Replace(err.Error())
		if strings.Contains(why, "describe: the module does not export it") {
			return noPlugin(dir)
		}
		return fmt.Errorf("%s was not written, since Slipway cannot load it: %s", out, why)
	}
	info, err := os.Stat(built)
	if err == nil {
		err = errors.Join(os.Chmod(built, info.Mode()&^0o111), os.Rename(built, out))
	}
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Built %s %s as %s (%.1f MB)\n", plugin.Manifest.Name, plugin.Manifest.Version, out, float64(info.Size())/1e6)
	return err
}

func noPlugin(dir string) error {
	return fmt.Errorf("the Go package in %q is no plugin; name the folder of the main package that calls sdk.Register", dir)
}

// checkBuild finds what would make a build fail, or overwrite something that is not a module.
func checkBuild(dir, out string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("%w; name the plugin's folder", err)
	}
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) == ".go" }) {
		return fmt.Errorf("the folder %q has no Go files; name the plugin's folder, or start one with `slipway plugin new DIR`", dir)
	}
	const magic = "\x00asm"
	if file, err := os.Open(out); err == nil {
		defer func() { _ = file.Close() }()
		if start, err := io.ReadAll(io.LimitReader(file, int64(len(magic)))); err != nil || !strings.HasPrefix(magic, string(start)) {
			return fmt.Errorf("%s exists and is no Wasm module, so it is left as it is; name another file with --out", out)
		}
	}
	return nil
}

// compileWasm leaves out paths and the commit, so that the same source and Go give the same digest.
func compileWasm(ctx context.Context, dir, out string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", out, ".")
	if cmd.Err != nil {
		return errors.New("building a plugin needs Go, which is not on PATH; install it from https://go.dev/dl")
	}
	var said strings.Builder
	cmd.Dir, cmd.Stderr = dir, io.MultiWriter(os.Stderr, &said)
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("the build was interrupted")
	case strings.Contains(said.String(), "go.sum"), strings.Contains(said.String(), "no required module"), strings.Contains(said.String(), "but not required"):
		return errors.New("go build lacks a module; run `go mod tidy` in the plugin's folder")
	case strings.Contains(said.String(), "main package"):
		return noPlugin(dir)
	default:
		return fmt.Errorf("go build failed: %w", err)
	}
}
