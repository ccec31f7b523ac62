//go:build e2e && linux

package team

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// mostWrites is more than any move sends.
const mostWrites = 13

// killedMoves takes a state from a folder to S3, to a Secret and to a folder again. Each
// subtest kills those three moves at one of their writes, before they hear that it was made.
func (s *site) killedMoves(t *testing.T) {
	original := s.newCluster(t, "")
	original.run(apply...)
	for name, text := range map[string]string{"plugin-data/deep/notes": "the plugin's own", "backups/20260102-030405-abcdefgh2345.age": "a backup"} {
		path := filepath.Join(original.dir, ".slipway", "demo", name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	var kills, stranded atomic.Int32
	tests := map[string]func(*testing.T){}
	for write := 1; write <= mostWrites; write++ {
		tests[fmt.Sprint(write)] = func(t *testing.T) {
			c := &cluster{site: s, t: t, dir: t.TempDir(), cloud: original.cloud, token: original.token}
			check(t, os.CopyFS(c.dir, os.DirFS(original.dir)))
			places := []string{".slipway/demo", inS3(), "kubernetes://default/" + unique(), "back"}
			for i, to := range places[1:] {
				killed, live := c.killMove(places[i], to, write)
				if killed {
					kills.Add(1)
				}
				if live == 0 {
					stranded.Add(1)
				}
				if live > 1 || killed && write == mostWrites {
					t.Fatalf("the move to %s left %d live states; it was killed: %t", to, live, killed)
				}
			}
			c.writeFile("back", "")
			c.run("plan", "--until", "infra", "--detailed-exitcode")
			notes, err := os.ReadFile(filepath.Join(c.dir, "back", "plugin-data", "deep", "notes"))
			if backup := s.object(t, places[1]+"/backups/20260102-030405-abcdefgh2345.age"); string(notes) != "the plugin's own" || string(backup) != "a backup" {
				t.Errorf("the plugin's file is %q (%v), and the backup %q", notes, err, backup)
			}
		}
	}
	all(t, tests)
	if t.Logf("%d kills, %d of them with the state in neither place", kills.Load(), stranded.Load()); stranded.Load() == 0 {
		t.Error("no move was killed between its last two steps")
	}
}

// killMove kills a move at its nth write, counts the live states, and runs the move again.
func (c *cluster) killMove(from, to string, nth int) (killed bool, live int) {
	var writes atomic.Int32
	started := make(chan *os.Process, 1)
	env := c.through(c.t, func(proxy *httputil.ReverseProxy) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet || r.Method == http.MethodHead || int(writes.Add(1)) != nth {
				proxy.ServeHTTP(w, r)
				return
			}
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			if err := (<-started).Kill(); err != nil {
				c.t.Error(err)
			}
		})
	})
	c.writeFile(from, "")
	move := []string{"state", "move", "--yes", to}
	victim := c.command(gate{}, append(env, longLease), move...).start()
	started <- victim.Process
	err := victim.Wait()
	if killed = victim.ProcessState.ExitCode() < 0; !killed {
		if err != nil {
			c.t.Fatalf("%v\n%s", err, victim.said())
		}
		return false, 1
	}
	for _, place := range []string{to, from} {
		if c.writeFile(place, ""); !strings.Contains(c.run("state", "show"), "Problem:") {
			live++
		}
	}
	if live == 0 && !strings.Contains(to, "://") {
		c.writeFile(to, "") // as someone would who took the move for finished
	}
	c.command(gate{}, c.hurried(c.t), move...).start().succeeds()
	return true, live
}
