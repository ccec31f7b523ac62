//go:build linux && e2e

package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/backup"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/internal/anexiasim"
	"github.com/slipway/slipway/internal/minio"
)

func TestE2EClustersInS3(t *testing.T) {
	server := minio.Start(t)
	server.Bucket(t, "team")
	for _, variable := range append(server.Env(), "AWS_PROFILE=", "AWS_SESSION_TOKEN=", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Run("a colleague finds the plugin's order", testOrdersInS3)
	t.Run("restore finds backups", testBackupsInS3)
	t.Run("a tenant's backups go by its Secret alone", func(t *testing.T) { testTenantBackups(t, server) })
}

// Anexia lists no VM that is on order, so only the plugin's folder keeps it from being ordered again.
func testOrdersInS3(t *testing.T) {
	first, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var orders atomic.Int32
	cloud := anexiasim.New("token-of-the-test")
	cloud.Change(func(c *anexiasim.Conditions) { c.Stalled = true })
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/vm.json/") {
			orders.Add(1)
		} else if strings.Contains(r.URL.Path, "/progress.json/") {
			if first.Err() != nil {
				cloud.Change(func(c *anexiasim.Conditions) { c.Stalled = false })
			}
			interrupt()
		}
		cloud.ServeHTTP(w, r)
	}))
	defer api.Close()
	t.Setenv("ANEXIA_TOKEN", "token-of-the-test")
	t.Setenv("ANEXIA_ENDPOINT", api.URL+anexiasim.BasePath)
	file := fmt.Sprintf("name = 'demo'\nprovider = 'anexia'\nstate = 's3://team/orders'\napi.load_balancer = 'none'\nnetwork.nodes = %q\ncloud = { location = %q, vlan = %q }",
		anexiasim.Nodes, anexiasim.Location, anexiasim.VLAN)
	if _, err := newSite(t).openFile(file, nil).Apply(first, applyInfra); first.Err() == nil || err == nil {
		t.Fatalf("the first apply was not interrupted: %v", err)
	}
	s := newSite(t)
	c := s.openFile(file, nil)
	s.apply(c)
	s.settled(c)
	s.destroy(c)
	if left, _ := os.ReadDir(s.dir); orders.Load() != 1 || len(cloud.Resources()) > 0 || len(left) != 1 {
		t.Errorf("after %d orders the cloud has %v, and the folder %v", orders.Load(), cloud.Resources(), left)
	}
}

// addBackup saves a backup as of a day, with no etcd to ask.
func (s *site) addBackup(c *Cluster, of *state.State, place string, day int) backup.Entry {
	s.Helper()
	archive, err := c.archive(place)
	s.check(err)
	entry, err := archive.Add(s.Context(), backup.Contents{
		State: of, Manifest: backup.Manifest{Cluster: "demo", ID: of.Cluster.ID, Time: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC), Reason: "on request"},
		Snapshot: func(w io.Writer) error {
			sum := sha256.Sum256([]byte("etcd"))
			_, err := fmt.Fprintf(w, "etcd%s", sum[:])
			return err
		},
	})
	s.check(err)
	return entry
}

func testBackupsInS3(t *testing.T) {
	s := newSite(t)
	c := s.open("acme:1", "state = 's3://team/demo'")
	stored := s.skipNodes(c)
	old, _ := s.addBackup(c, stored, "", 1), s.addBackup(c, stored, "", 2)
	far, near := s.addBackup(c, stored, "s3://team/far", 3), s.addBackup(c, stored, filepath.Join(s.dir, "near"), 4)
	list, err := c.ListBackups(t.Context(), ListBackupsOptions{})
	if s.check(err); len(list) != 2 || list[0].Path != "s3://team/demo/backups/"+old.Name+".age" || list[1].Reason != "on request" {
		t.Errorf("listed %+v", list)
	}
	load := func(c *Cluster, options RestoreOptions) (day int, err error) {
		r := &restoration{Cluster: c, options: options}
		if _, err = r.load(t.Context()); err == nil {
			// A restore that is cut short has only that name to go by.
			var again *backup.File
			if again, err = c.openBackup(t.Context(), r.name, stored); err == nil {
				again.Close()
			}
		}
		return r.manifest.Time.Day(), err
	}
	finds := func(c *Cluster, want int, options RestoreOptions) {
		t.Helper()
		if day, err := load(c, options); day != want || err != nil {
			t.Errorf("%+v finds the backup of day %d, %v; want %d", options, day, err, want)
		}
	}
	finds(c, 2, RestoreOptions{})
	finds(c, 1, RestoreOptions{Backup: old.Name})
	finds(c, 3, RestoreOptions{From: "s3://team/far"})
	finds(c, 3, RestoreOptions{Backup: far.Path})
	finds(c, 4, RestoreOptions{Backup: near.Path})
	finds(s.open("acme:1", "state = 's3://team/demo'\nbackups = 'near'"), 4, RestoreOptions{})
	_, err = load(c, RestoreOptions{Backup: "s3://team/far/absent.age"})
	s.says(err, "s3://team/far/absent.age", "does not exist")

	plan, err := c.Destroy(t.Context(), DestroyOptions{})
	s.check(err)
	s.holds(strings.Join(plan.Warnings, "\n"), "the backups in s3://team/demo/backups are kept")
	finds(c, 1, RestoreOptions{Backup: old.Name})
}

// The environment has working keys all the while.
func testTenantBackups(t *testing.T, server *minio.Server) {
	s := newSite(t)
	var plugins tenant.Plugins
	defer plugins.Close()
	open := func(backups string, secret map[string][]byte, allowed ...string) (*Cluster, error) {
		return openTenant(t.Context(), &tenant.Tenant{
			TOML:   fmt.Appendf(nil, "name = 'demo'\nprovider = 'anexia'\nbackups = %q\napi.load_balancer = 'none'\nnetwork.nodes = %q\ncloud = { location = %q, vlan = %q }", backups, anexiasim.Nodes, anexiasim.Location, anexiasim.VLAN),
			Secret: secret, Store: state.InFolder(s.dir), Plugins: &plugins, Policy: tenant.Policy{Plugins: []string{"anexia"}, Endpoints: allowed},
		}, Options{})
	}
	list := func(from string, secret map[string][]byte, allowed ...string) error {
		c, err := open("s3://team/tenant", secret, allowed...)
		s.check(err)
		_, err = c.ListBackups(t.Context(), ListBackupsOptions{From: from})
		return err
	}
	secret := map[string][]byte{"AWS_ENDPOINT_URL_S3": []byte(server.URL)}
	s.says(list("", secret, "127.0.0.1"), "no keys for S3")
	secret["AWS_ACCESS_KEY_ID"], secret["AWS_SECRET_ACCESS_KEY"] = []byte(server.KeyID), []byte(server.Secret+"\n")
	s.check(list("", secret, "127.0.0.1"))
	s.says(list(s.dir, secret, "127.0.0.1"), "controller's own disk")
	_, inFolder := open(s.dir, secret)
	_, unlisted := open("s3://team/tenant", secret)
	for _, err := range []error{unlisted, inFolder} {
		if _, refused := errors.AsType[*tenant.Refusal](err); !refused {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}
