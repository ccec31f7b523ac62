//go:build unix

package testscripts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/localapi"
)

func init() {
	commands["stores"], commands["refused"], commands["plant"] = command(0, sharedStores), command(2, refused), command(1, plant)
}

// stores serves the file s3.json as the state in s3://team/demo, and secret.json as kubernetes://ops/demo.
// It refuses to write, and notes an attempt in the file "written". The tests tagged e2e have the real servers.
func sharedStores(ts *testscript.TestScript, _ []string) {
	work := ts.MkAbs(".")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := map[string]string{"/team/demo/state.json": "s3.json", "/api/v1/namespaces/ops/secrets/demo": "secret.json"}[r.URL.Path]
		if r.Method != http.MethodGet {
			_ = os.WriteFile(filepath.Join(work, "written"), []byte(r.Method+" "+r.URL.Path), 0o644)
		}
		if r.Method != http.MethodGet || file == "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeFile(w, r, filepath.Join(work, file))
	}))
	ts.Defer(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "example", "AWS_SECRET_ACCESS_KEY": "not-a-secret", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		ts.Setenv(name, value)
	}
	ts.Check(os.WriteFile(ts.Getenv("KUBECONFIG"), fmt.Appendf(nil,
		"{current-context: test, contexts: [{name: test, context: {cluster: test}}], clusters: [{name: test, cluster: {server: %q}}]}", server.URL), 0o644))
}

// refused TEXT FILE runs slipway with each line of the file, and requires that it fails with that text.
func refused(ts *testscript.TestScript, args []string) {
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		exits(ts, append([]string{"1", "slipway"}, strings.Fields(line)...))
		if !strings.Contains(ts.ReadFile("stderr"), args[0]) {
			ts.Fatalf("slipway %s failed for another reason", line)
		}
	}
}

// plant FILE fills the cloud with the resources in a file, which has a list for each kind.
func plant(ts *testscript.TestScript, args []string) {
	var resources map[localapi.Kind][]localapi.Spec
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &resources))
	for _, kind := range localapi.Kinds {
		for _, spec := range resources[kind] {
			ts.Check(cloudOf(ts).Add(kind, spec))
		}
	}
}
