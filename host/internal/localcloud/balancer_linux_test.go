package localcloud

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// apiServer stands for one, as far as a balancer can tell.
type apiServer struct {
	*httptest.Server
	ready atomic.Bool
}

func newAPIServer(t *testing.T) *apiServer {
	s := &apiServer{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" || !s.ready.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // the test hangs up at once
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func TestBalancerPrefersReadyTargets(t *testing.T) {
	servers := map[string]*apiServer{"a": newAPIServer(t), "b": newAPIServer(t)}
	// An API server that is starting has opened its port, and answers nothing.
	starting := httptest.NewUnstartedServer(nil).Listener
	defer release(starting)
	all := []target{{"a", servers["a"].Listener.Addr().String()}, {"b", servers["b"].Listener.Addr().String()}, {"c", starting.Addr().String()}}
	var mu sync.Mutex
	listed := all
	list := func(targets ...target) {
		mu.Lock()
		defer mu.Unlock()
		listed = targets
	}
	defer list()
	b := &balancer{targets: func() []target {
		mu.Lock()
		defer mu.Unlock()
		return listed
	}}
	go b.watch()

	settlesOn := func(when string, want ...string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			var got []string
			for range 6 {
				conn := must(b.dial(nil))(t)
				got = append(got, all[slices.IndexFunc(all, func(t target) bool { return t.address == conn.RemoteAddr().String() })].machine)
				release(conn)
			}
			if slices.Sort(got); slices.Equal(slices.Compact(got), want) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s, connections go to %q, want %q", when, got, want)
			}
		}
	}
	settlesOn("while none is ready", "a", "b", "c")
	servers["a"].ready.Store(true)
	settlesOn("once one is ready", "a")
	servers["b"].ready.Store(true)
	settlesOn("once two are", "a", "b")
	servers["a"].ready.Store(false)
	settlesOn("once one has failed", "b")
	list(all[:2]...)
	servers["b"].Close()
	settlesOn("once the ready one has died", "a")
}
