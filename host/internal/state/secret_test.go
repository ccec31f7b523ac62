package state

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestAProxysNotFoundIsNotAnEmptyStore(t *testing.T) {
	for contentType, body := range map[string]string{"text/html": "<h1>404 Not Found</h1>", "application/json": `{"message": "no route"}`} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, body)
		}))
		t.Cleanup(proxy.Close)
		path := filepath.Join(t.TempDir(), "kubeconfig")
		check(os.WriteFile(path, fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n", proxy.URL), 0o600))
		t.Setenv("KUBECONFIG", path)
		_, err := Open(must(ParseLocation("kubernetes://ops/prod")), Options{}).Load(t.Context())
		expectError(t, err, "not a Kubernetes API server's")
	}
}
