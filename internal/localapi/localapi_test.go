package localapi_test

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/localsim"
)

func send(cloud http.Handler, request, body string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	reply := httptest.NewRecorder()
	cloud.ServeHTTP(reply, httptest.NewRequest(method, "/v1/"+path, strings.NewReader(body)))
	return reply
}

// newCloud has the network "net", with room for four machines. It comes with a
// host key and an authorized key.
func newCloud(t *testing.T) (cloud *localsim.Cloud, private, public string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	cloud = localsim.New()
	if reply := send(cloud, "POST networks", `{"name": "net", "range": "10.0.0.0/29"}`); reply.Code != http.StatusCreated {
		t.Fatal(reply.Body)
	}
	return cloud, string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func machine(name, private, public string) string {
	return fmt.Sprintf(`{"name": %q, "network": "net", "labels": {"group": %q}, "host_key": %q, "authorized_keys": [%q]}`, name, name[:1], private, public)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	cloud, private, public := newCloud(t)
	send(cloud, "POST load_balancers", `{"name": "api", "network": "net", "selector": {"a": "b"}}`)
	state := func() string {
		return fmt.Sprint(cloud.List(localapi.Networks), cloud.List(localapi.LoadBalancers), cloud.Machines())
	}
	before := state()
	for _, test := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"GET disks", "", 404, "has no GET"},
		{"GET machines?label=a", "", 400, "label=KEY=VALUE"},
		{"GET machines/none", "", 404, "does not exist"},
		{"DELETE machines/..%2Fnetworks", "", 400, "is not a name"},
		{"DELETE networks/net", "", 409, "in use by load_balancers/api"},
		{"POST networks", `{"name": "net", "range": "10.0.0.0/24"}`, 409, "exists already"},
		{"POST networks", `{"name": "../x", "range": "10.0.0.0/24"}`, 400, "is not a name"},
		{"POST networks", `{"name": "x"}`, 400, "IPv4 range"},
		{"POST networks", `{"name": "x", "range": "10.0.0.1/24"}`, 400, "IPv4 range"},
		{"POST networks", `{"name": "x", "range": "fd00::/16"}`, 400, "IPv4 range"},
		{"POST networks", `{"name": "x", "range": "127.0.0.0/24"}`, 400, "reserved"},
		{"POST networks", `{"name": "x", "range": "10.0.0.0/24", "blocked": [""]}`, 400, "blocked range"},
		{"POST networks", `{"name": "` + strings.Repeat("x", 2<<20) + `"}`, 400, "too large"},
		{"POST load_balancers", `{"name": "x", "network": "net"}`, 400, "needs a selector"},
		{"POST load_balancers", `{"name": "x", "network": "net", "selector": {"a": "b"}}`, 409, "its one load balancer"},
		{"POST load_balancers", `{"name": "x", "network": "none", "selector": {"a": "b"}}`, 404, "networks/none"},
		{"POST load_balancers", `{"name": "x", "network": "../net", "selector": {"a": "b"}}`, 400, "is not a name"},
		{"POST load_balancers", `{"name": "x", "published": "0.0.0.0:22"}`, 400, "unknown field"},
		{"POST machines", machine("x", public, public), 400, "host_key"},
		{"POST machines", machine("x", private, public+public), 400, "authorized key 1"},
		{"PATCH networks/net", `{"set_labels": {"a=b": "c"}}`, 400, "label"},
		{"PATCH load_balancers/api", `{"internet": true}`, 400, "only a network"},
	} {
		reply := send(cloud, test.request, test.body)
		if reply.Code != test.status || !strings.Contains(reply.Body.String(), test.want) {
			t.Errorf("%s %.80s gave %d %s", test.request, test.body, reply.Code, reply.Body)
		}
	}
	if after := state(); after != before {
		t.Errorf("the cloud was %s, and is %s", before, after)
	}
}

// Whatever comes and goes, addresses are distinct and usable, the range is used
// to the full, and the pages of a filtered list add up to what matches.
func TestRandomChurn(t *testing.T) {
	cloud, private, public := newCloud(t)
	random, live := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range 300 {
		name := fmt.Sprintf("%c%d", 'a'+random.IntN(2), random.IntN(4))
		request, body, want := "POST machines", machine(name, private, public), http.StatusCreated
		switch {
		case live[name]:
			request, want = "DELETE machines/"+name, http.StatusOK
			delete(live, name)
		case len(live) == 4:
			want = http.StatusInsufficientStorage
		default:
			live[name] = true
		}
		if reply := send(cloud, request, body); reply.Code != want {
			t.Fatalf("%s with %v gave %d %s", request, live, reply.Code, reply.Body)
		}

		seen := map[netip.Addr]bool{}
		var wanted, listed []string
		for _, m := range cloud.Machines() {
			if last := m.Address.As4()[3]; seen[m.Address] || last < 3 || last > 6 {
				t.Fatalf("%s has the address %s", m.Name, m.Address)
			}
			seen[m.Address] = true
			if m.Name[0] == 'a' {
				wanted = append(wanted, m.Name)
			}
		}
		cloud.SetPageSize(1 + random.IntN(3))
		for cursor, more := "", true; more; more = cursor != "" {
			var page localapi.Page
			if err := json.Unmarshal(send(cloud, "GET machines?label=group=a&cursor="+cursor, "").Body.Bytes(), &page); err != nil {
				t.Fatal(err)
			}
			for _, m := range page.Items {
				listed = append(listed, m.Name)
			}
			cursor = page.Next
		}
		if slices.Sort(wanted); !slices.Equal(listed, wanted) {
			t.Fatalf("listed %v, want %v", listed, wanted)
		}
	}
}
