package digitaloceansim_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/digitaloceansim"
)

const token = "dop_v1_a9c1canary7f3e5d8b2046"

// newCloud returns a team that has a default VPC in fra1.
func newCloud(t *testing.T) *digitaloceansim.Cloud {
	cloud := digitaloceansim.New(digitaloceansim.Options{Token: token})
	if _, err := cloud.Do("POST", "/v2/vpcs", `{"name": "default-fra1", "region": "fra1"}`); err != nil {
		t.Fatal(err)
	}
	return cloud
}

func send(h http.Handler, method, path, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// The plugin's tests prove little unless the simulator has DigitalOcean's traps.
func TestTraps(t *testing.T) {
	const droplet = `{"name": "a", "region": "fra1", "size": "c-2", "image": "debian-12-x64", "tags": ["WEB"]}`
	cloud := newCloud(t)
	first := "/v2/vpcs/" + cloud.Resources()[0].ID
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "/v2/tags", `{"name": "web"}`, 201, `"web"`},
		{"POST", "/v2/droplets", droplet, 202, `"networks":{"v4":[]}`},
		{"POST", "/v2/droplets", droplet, 202, `"tags":["web"]`},
		{"GET", "/v2/droplets?tag_name=web&per_page=1", "", 200, `"next":"https://api.digitalocean.com/v2/droplets?page=2`},
		{"GET", "/v2/tags/WEB", "", 404, "not_found"},
		{"POST", "/v2/vpcs", `{"name": "b", "region": "fra1", "tags": ["web"]}`, 400, "unknown field"},
		{"POST", "/v2/vpcs", `{"name": "b", "region": "nyc3", "ip_range": "10.114.8.0/24"}`, 422, "overlaps"},
		{"POST", "/v2/firewalls", `{"name": "b", "tags": ["db"], "inbound_rules": [{"protocol": "tcp", "ports": "1"}]}`, 422, "does not exist"},
		{"POST", "/v2/firewalls", `{"name": "b", "inbound_rules": [{"protocol": "tcp", "ports": "0"}]}`, 422, "positive value"},
		{"POST", "/v2/firewalls", `{"name": "b", "inbound_rules": [{"protocol": "icmp", "ports": "all"}]}`, 422, "positive value"},
		{"POST", "/v2/firewalls", `{"name": "b", "inbound_rules": [{"protocol": "icmp"}]}`, 202, `"ports":"0"`},
		{"DELETE", first, "", 403, "default"},
		{"DELETE", "/v2/tags/web", "", 204, ""},
		{"GET", "/v2/droplets?tag_name=web", "", 200, `"droplets":[]`},
	} {
		if got := send(cloud, c.method, c.path, c.body); got.Code != c.status || !strings.Contains(got.Body.String(), c.want) {
			t.Errorf("%s %s %s: want %d and %s, got %d and %s", c.method, c.path, c.body, c.status, c.want, got.Code, got.Body)
		}
	}
	if mishaps := strings.Join(cloud.Mishaps(), "\n"); strings.Count(mishaps, "no firewall") != 2 || strings.Count(mishaps, "no SSH key") != 2 {
		t.Errorf("the mishaps are %q", mishaps)
	}
}

func TestOnlyTenListsOfKeys(t *testing.T) {
	cloud := newCloud(t)
	cloud.Change(func(c *digitaloceansim.Conditions) { c.LimitKeyLists = true })
	for n := 1; n <= 11; n++ {
		got := send(cloud, "GET", "/v2/account/keys", "")
		if refused := got.Code == http.StatusTooManyRequests && got.Header().Get("Retry-After") != ""; refused != (n > 10) {
			t.Errorf("list %d has the status %d", n, got.Code)
		}
	}
	if got := send(cloud, "GET", "/v2/vpcs", ""); got.Code != http.StatusOK {
		t.Errorf("another list has the status %d", got.Code)
	}
}
