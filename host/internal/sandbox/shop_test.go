package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

var prod = abi.Cluster{Name: "prod", ID: "abcdefabcdef", Cloud: abi.Values{"disk": json.RawMessage(`"handle"`)}}

// shopCloud is the cloud of testdata/shop, with these servers in it already.
func shopCloud(servers ...string) map[abi.Feature]http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /servers", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+strings.Join(servers, ",")+"]")
	})
	mux.HandleFunc("POST /servers", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("hasty")) {
			w.Header().Set("Retry-After", "7")
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		}
		servers = append(servers, string(body))
		_, _ = w.Write(body)
	})
	mux.HandleFunc("PUT /servers/{id}", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	mux.HandleFunc("DELETE /servers/{id}", http.NotFound)
	return map[abi.Feature]http.Handler{abi.FeatureLocalCloud: mux}
}

func serverRecord(id, cluster, clusterID string) string {
	return fmt.Sprintf(`{"ID":%q,"IP":"10.0.0.9","Labels":{"slipway-cluster":%q,"slipway-id":%q,"slipway-task":%[1]q}}`, id, cluster, clusterID)
}

func wantJSON(t *testing.T, got any, err error, want string) {
	t.Helper()
	must(t, err)
	if text, err := json.Marshal(got); string(text) != want {
		t.Errorf("got  %s (%v)\nwant %s", text, err, want)
	}
}

func TestLifecycleThroughTheSDK(t *testing.T) {
	ctx, dir, disk := t.Context(), filepath.Join(t.TempDir(), "own"), filepath.Join(t.TempDir(), "disk")
	var logged []string
	p := bind(t, load(t, "shop", Options{}), capability.Config{
		Services: shopCloud(serverRecord("twin", "prod", "other"), serverRecord("stranger", "test", "other")),
		Dir:      dir,
		Files:    map[string]string{"handle": disk},
		Log:      func(level, message string) { logged = append(logged, level+" "+message) },
	})

	problems, err := p.Validate(ctx, abi.ValidateRequest{Cluster: prod})
	wantJSON(t, problems, err, `{"problems":[{"key":"workers","message":"no\\npools"}]}`)
	model, err := p.Model(ctx, abi.ModelRequest{Cluster: prod})
	wantJSON(t, model, err, `{"templates":[{"pool":0,"tasks":[{"kind":"server","name":"","spec":{"name":{"$machine":"name"}}}]}]}`)

	task := abi.Task{Kind: "server", Name: "web", Spec: abi.Values{"name": json.RawMessage(`"s1"`)}}
	created, err := p.Create(ctx, abi.WriteRequest{Cluster: prod, Task: task})
	wantJSON(t, created, err, `{"pending":"s1"}`)
	if !slices.Equal(logged, []string{"info ordered s1"}) {
		t.Errorf("the log is %q", logged)
	}
	_, err = p.Create(ctx, abi.WriteRequest{Cluster: prod, Task: abi.Task{Kind: "server", Name: "hasty"}})
	if e := wantError(t, err, abi.ErrorRetry, "plugin shop: create: ordering hasty: POST /servers: status 429: slow down"); e.RetryAfterMS != 7000 {
		t.Errorf("the delay is %d", e.RetryAfterMS)
	}
	polled, err := p.Poll(ctx, abi.PollRequest{Cluster: prod, Operations: []abi.Operation{{Kind: "server", Token: "s1"}, {Kind: "server", Token: "s2"}}})
	wantJSON(t, polled, err, `{"results":[{"state":"done","outputs":{"ip":"10.0.0.2"}},{"state":"failed","error":{"class":"fatal","message":"never ordered"}}]}`)
	observed, err := p.Observe(ctx, abi.ObserveRequest{Cluster: prod, Kind: "server"})
	wantJSON(t, observed, err, `{"items":[{"name":"twin","id":"twin","class":"namesake","cluster_id":"other","outputs":{"ip":"10.0.0.9"}},`+
		`{"name":"web","id":"s1","class":"managed","cluster_id":"abcdefabcdef","outputs":{"ip":""}}]}`)

	node, err := p.Bootstrap(ctx, abi.BootstrapRequest{
		Cluster: prod, Machine: abi.Machine{Name: "web"}, Resources: []abi.Resource{{Kind: "server", Name: "web", Outputs: polled.Results[0].Outputs}},
	})
	wantJSON(t, node, err, `{"ssh":{"address":"","user":""},"node_name":"s1","node_ip":"10.0.0.2"}`)
	endpoint, err := p.Endpoint(ctx, abi.EndpointRequest{Cluster: prod})
	wantJSON(t, endpoint, err, `{"external":"prod:6443","internal":""}`)

	// Bodies of every length around a word cross the boundary four times, unchanged.
	write := abi.WriteRequest{Cluster: prod, Task: task, Actual: &observed.Items[1]}
	random := rand.NewChaCha8([32]byte{})
	for _, n := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 200_001} {
		content := make([]byte, n)
		_, _ = random.Read(content)
		copy(content, "\n\x00\xff\n")
		must(t, os.WriteFile(disk, content, 0o600))
		_, err := p.Update(ctx, write)
		must(t, err)
		if got, err := os.ReadFile(filepath.Join(dir, "disk")); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%d bytes came back as %d others (%v)", n, len(got), err)
		}
	}

	deleted, err := p.Delete(ctx, write)
	wantJSON(t, deleted, err, `{}`)
	if left, err := os.ReadDir(filepath.Join(dir, "receipts")); len(left) > 0 || err != nil {
		t.Errorf("delete left %v (%v)", left, err)
	}
}
