package host

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

func TestTheTokenFileIsTheOneNamedNow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.check(os.WriteFile(filepath.Join(s.dir, "token"), []byte("from-the-file"), 0o600))
	const withFile = "cloud.token_file = 'token'"
	s.apply(s.open("acme:1", ""))

	c := s.open("acme:1", withFile)
	stored, err := c.existing(s.Context())
	s.check(err)
	plugin, hangUp, err := c.connect(stored.Cluster, nil, nil)
	s.check(err)
	defer hangUp()
	if token, err := plugin.Secret(t.Context(), abi.SecretRef{Credential: "token", Part: abi.PartToken}); token != "from-the-file" {
		t.Errorf("a file named since the last apply gave %q, %v", token, err)
	}

	s.apply(c)
	_, err = s.open("acme:1", "").Destroy(t.Context(), DestroyOptions{})
	s.check(err)
}

func TestAnEmptyCloudOfAnUnknownAccountKeepsTheState(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.open("acme:1", "")
	s.apply(c)
	s.edit(c, func(s *state.State) { s.Destroying, s.Journal = true, state.Journal{} })
	var ours map[string]map[string]thing
	s.locked(func() { ours, s.things, s.mood = s.things, nil, "fail in model" })
	_, err := c.Destroy(t.Context(), DestroyOptions{})
	s.says(err, `whether it is the account "ours"`, "no such network")
	_, err = c.existing(s.Context())
	s.check(err)

	// Where the cluster shows, the model's failure is no bar.
	s.locked(func() { s.things = ours })
	_, err = c.Destroy(t.Context(), DestroyOptions{})
	s.check(err)
}

func TestServicesStayIfALifecycleKeepsALeftover(t *testing.T) {
	n := newNimbus(t)
	c := n.open("")
	c.releaseServices(t.Context(), n.skipNodes(c), true, nil)
	told := n.told(EventNotice)
	n.holds(told, "Services are left alone")
	n.lacks(told, "does not answer") // as it would not, if it were asked
}

func TestTheWaitForServicesSeesProgressAfterAFailure(t *testing.T) {
	var left atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if left.Load() == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		const service = `{"metadata": {"namespace": "a", "name": "b", "deletionTimestamp": "2026-01-01T00:00:00Z"}}`
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "ServiceList", "items": [%s]}`, strings.Join(slices.Repeat([]string{service}, int(left.Load())), ","))
	}))
	defer server.Close()
	api, err := kube.NewClient(kube.Access{Server: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var seen []int
	wait := &servicesWait{api: api, patience: time.Hour, note: func(text string) { seen = append(seen, strings.Count(text, "a/b")) }}
	for _, count := range []int64{0, 2, 2, 0, 1} {
		left.Store(count)
		_ = wait.step(t.Context()) // each is pending
	}
	if !slices.Equal(seen, []int{2, 1}) {
		t.Errorf("progress was seen with %v Services left", seen)
	}
}
