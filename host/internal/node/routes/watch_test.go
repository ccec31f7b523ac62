package routes

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func nodeJSON(name, pods, address string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"podCIDR": %q}, "status": {"addresses": [
		{"type": "ExternalIP", "address": "192.0.2.1"}, {"type": "InternalIP", "address": "fd00::1"}, {"type": "InternalIP", "address": %q}]}}`, name, pods, address)
}

func eventJSON(kind, object string) string {
	return fmt.Sprintf(`{"type": %q, "object": %s}`+"\n", kind, object)
}

// apiServer lists the node "a", and answers a watch that goes on from that list.
func apiServer(t *testing.T, watch string) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case r.URL.Path != "/api/v1/nodes":
			w.WriteHeader(http.StatusForbidden)
		case !query.Has("watch"):
			_, _ = fmt.Fprintf(w, `{"metadata": {"resourceVersion": "42"}, "items": [%s]}`, nodeJSON("a", "10.1.0.0/24", "10.0.0.1"))
		case query.Get("resourceVersion") == "42":
			_, _ = io.WriteString(w, watch)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestFollowSyncsOnEveryChangeAndOnNoOther(t *testing.T) {
	server := apiServer(t, eventJSON("ADDED", nodeJSON("b", "", ""))+
		eventJSON("MODIFIED", nodeJSON("b", "10.1.1.0/24", "10.0.0.2"))+
		eventJSON("MODIFIED", nodeJSON("a", "10.1.0.0/24", "10.0.0.1"))+
		eventJSON("MODIFIED", nodeJSON("b", "10.1.1.0/24", "10.0.0.3"))+
		eventJSON("DELETED", nodeJSON("a", "10.1.0.0/24", "10.0.0.1")))
	var got []string
	err := follow(t.Context(), server.Client(), server.URL, func(peers map[string]peer) error {
		var routes []string
		for _, name := range slices.Sorted(maps.Keys(peers)) {
			routes = append(routes, fmt.Sprint(name, " ", peers[name].pods, peers[name].via))
		}
		got = append(got, strings.Join(routes, ", "))
		return nil
	})
	const a, b = "a 10.1.0.0/24 10.0.0.1", "b 10.1.1.0/24 10.0.0."
	if want := []string{a, a + ", " + b + "2", a + ", " + b + "3", b + "3"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestFollowEndsWithTheCause(t *testing.T) {
	for _, c := range []struct {
		watch, path, want string
		syncErr           error
	}{
		{watch: eventJSON("ERROR", `{"message": "too old resource version"}`), want: "too old"},
		{watch: `{"type": "ADD`, want: "unexpected EOF"},
		{path: "/elsewhere", want: "403 Forbidden"},
		{syncErr: errors.New("no route"), want: "no route"},
	} {
		server := apiServer(t, c.watch)
		err := follow(t.Context(), server.Client(), server.URL+c.path, func(map[string]peer) error { return c.syncErr })
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
