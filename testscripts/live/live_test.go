//go:build live

package live

import (
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// TestLive uses the credentials of whoever runs it.
func TestLive(t *testing.T) {
	if _, limited := t.Deadline(); limited {
		t.Fatal("go test's timeout would end this test without its destroy; run `make live`, or pass -timeout 0")
	}
	// Nothing is built here, since a test's own build carries no node agent.
	cli := os.Getenv("SLIPWAY_BIN")
	if !filepath.IsAbs(cli) {
		t.Fatal("SLIPWAY_BIN is not the absolute path of a slipway; run `make live`")
	}
	private := os.Getenv("SLIPWAY_LIVE_PRIVATE")
	if private != "" && private != "true" && private != "false" {
		t.Fatalf("PRIVATE is %q; say true or false", private)
	}
	// These end the building, and leave this process alive to destroy.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	l := lifecycle{
		provider: os.Getenv("SLIPWAY_LIVE_PROVIDER"), place: os.Getenv("SLIPWAY_LIVE_PLACE"), file: os.Getenv(fileVariable), private: private == "true",
		cli: cli, env: os.Environ(), log: t.Output(),
	}
	if err := l.run(ctx); err != nil {
		t.Fatal(err)
	}
}
