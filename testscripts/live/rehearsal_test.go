package live

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/testcli"
)

func TestRehearsal(t *testing.T) {
	const token = "Rehearsal0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRS"
	cli, cache := testcli.Path(t), t.TempDir()
	for _, c := range []struct {
		name, provider, file string
		private              bool
		maxServers           *int
		interrupt, refuse    bool // at the first server; every deletion
		want                 string
	}{
		{name: "public", provider: "hetzner"},
		{name: "private", provider: "hetzner", private: true},
		{name: "from a file", provider: "hetzner", file: "name = 'other'\ncloud.location = 'hel1'"},
		{name: "failed apply", provider: "hetzner", maxServers: new(1), want: "slipway apply: exit status 1"},
		{name: "interrupted", provider: "hetzner", interrupt: true, want: "slipway apply"},
		{name: "failed destroy", provider: "hetzner", refuse: true, want: "may still cost money"},
		{name: "no provider", want: "make live PROVIDER=hetzner"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cloud := hetznersim.New(hetznersim.Options{Token: token})
			cloud.Change(func(conditions *hetznersim.Conditions) { conditions.MaxServers = c.maxServers })
			var servers atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if c.refuse && r.Method == http.MethodDelete {
					http.Error(w, "not today", http.StatusForbidden)
					return
				}
				cloud.ServeHTTP(w, r)
				if r.Method == http.MethodPost && r.URL.Path == hetznersim.BasePath+"/servers" && servers.Add(1) == 1 && c.interrupt {
					cancel()
				}
			}))
			defer server.Close()

			l := lifecycle{provider: c.provider, private: c.private, infraOnly: true, cli: cli, parent: t.TempDir(), log: t.Output(), env: []string{
				"HCLOUD_TOKEN=" + token, "HCLOUD_ENDPOINT=" + server.URL + hetznersim.BasePath, "HOME=" + t.TempDir(), "XDG_CACHE_HOME=" + cache,
			}}
			if c.file != "" {
				l.file = filepath.Join(t.TempDir(), "cluster.toml")
				if err := os.WriteFile(l.file, []byte(c.file), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			err := l.run(ctx)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("want an error with %q, got %v", c.want, err)
			}
			started := c.provider != ""
			if (servers.Load() > 0) != started {
				t.Errorf("%d servers were asked for", servers.Load())
			}
			if left := cloud.Inventory(); (len(left) > 0) != c.refuse {
				t.Errorf("the cloud ends with %q", left)
			}
			if kept, _ := os.ReadDir(l.parent); (len(kept) > 0) != (started && c.want != "") {
				t.Errorf("the folders kept are %v", kept)
			}
		})
	}
}
