//go:build e2e && linux

package fleet

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/hetznersim"
)

var token = strings.Repeat("t0ken", 13)[:64]

// clouds serves a project for each script, under the name of its namespace.
type clouds struct{ byName sync.Map }

func (c *clouds) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	found, ok := c.byName.Load(name)
	if !ok {
		http.NotFound(w, r)
		return
	}
	r.URL.Path = "/" + path
	found.(*cloud).serve(w, r)
}

type cloud struct {
	*hetznersim.Cloud

	mu sync.Mutex
	// requests has the method and path of each.
	requests []string
	// A request whose line starts with swallowed is carried out, and never answered.
	swallowed string
}

func (c *cloud) serve(w http.ResponseWriter, r *http.Request) {
	line := r.Method + " " + r.URL.Path
	c.mu.Lock()
	swallow := c.swallowed != "" && strings.HasPrefix(line, c.swallowed) || strings.HasPrefix(r.URL.Path, "/silent/")
	c.mu.Unlock()
	if swallow {
		w = httptest.NewRecorder()
	}
	c.ServeHTTP(w, r)
	c.mu.Lock()
	c.requests = append(c.requests, line)
	c.mu.Unlock()
	if swallow {
		<-r.Context().Done()
	}
}

func (c *cloud) seen() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}
