//go:build conformance

package gcpsim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/internal/gcpsim"
)

const (
	refreshToken = "1//canary-refresh-token-9f3kq7xw2m5z"

	// full has the CSI driver, an internal load balancer alone, and every key of a pool.
	full conformance.Variant = "full"
	// direct has no load balancer, and so only ever one control plane.
	direct conformance.Variant = "direct"

	region = "regions/" + gcpsim.Region + "/"
)

func TestConformanceGCP(t *testing.T) {
	const variable = "GOOGLE_APPLICATION_CREDENTIALS"
	conformancetest.Run(t, conformance.Provider{
		Name:            "gcp",
		New:             newProject,
		Credentials:     map[string]string{variable: refreshToken},
		CredentialFiles: map[string]func(value, url string) string{variable: gcpsim.CredentialsFile},
		Variants:        []conformance.Variant{conformance.Private, conformance.Shared, full},
		FormerPool:      "type = 'c4a-standard-2'\nimage = 'ubuntu-os-cloud/ubuntu-2204-lts-arm64'\ndisk_gb = 60\nzones = ['europe-west3-c']",
		UserDataLimit:   256 << 10,
	})
}

// project adapts the simulator to the suite.
type project struct {
	*strict
	cloud *gcpsim.Cloud
	url   string
	// usersNetwork and usersAccount each make theirs once.
	usersNetwork, usersAccount func() error
}

func newProject(options conformance.Options) (_ conformance.Cloud, err error) {
	p := &project{cloud: gcpsim.New(refreshToken), url: options.URL}
	p.cloud.Change(func(c *gcpsim.Conditions) {
		c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
	})
	p.usersNetwork = sync.OnceValue(func() error {
		_, err := p.cloud.AddNetwork("office", "10.1.1.0/24")
		return err
	})
	p.usersAccount = sync.OnceValue(func() error { return p.do("POST", accounts, `{"accountId": "puller"}`) })
	p.strict, err = newStrict(p.cloud)
	return p, err
}

func (p *project) do(method, path, format string, args ...any) error {
	_, err := p.cloud.Do(method, path, fmt.Sprintf(format, args...))
	return err
}

func (p *project) IsWrite(r *http.Request, _ []byte) bool {
	path := r.URL.Path
	return r.Method != http.MethodGet && path != gcpsim.TokenPath && !strings.HasSuffix(path, ":getIamPolicy") && !strings.HasSuffix(path, "/listNetworkEndpoints")
}

func (p *project) Throttle(w http.ResponseWriter, r *http.Request, _ []byte) { gcpsim.Throttle(w, r) }

func (p *project) Issued() []string { return p.cloud.Issued() }

func (p *project) Env() map[string]string { return gcpsim.Env(p.url) }

func (p *project) File(variant conformance.Variant) (string, error) {
	const least = "cloud.project = '" + gcpsim.Project + "'\ncloud.region = '" + gcpsim.Region + "'\n"
	switch variant {
	case conformance.Default:
		return least, nil
	case conformance.Private:
		return least + "network.private = true\n", nil
	case conformance.Shared:
		return least + "cloud.subnetwork = 'office'\nnetwork.nodes = '10.1.1.0/24'\n", p.usersNetwork()
	case direct:
		return least + "api.load_balancer = 'none'\n", nil
	case full:
		return least + `csi.enabled = true
api = { load_balancer = "internal", from = ["10.8.0.0/16"] }
control_plane = { type = "n2-standard-4", image = "golden", zones = ["europe-west3-a", "europe-west3-b"], cloud.disk_type = "pd-ssd" }
workers.general = { type = "c4a-standard-4", disk_gb = 100, cloud.service_account = "puller@demo-project.iam.gserviceaccount.com" }
network.nodes = "192.168.8.0/24"
network.ssh_from = ["192.0.2.0/24", "203.0.113.9"]
network.allow = [{ port = "30000-32767", from = "0.0.0.0/0" }, { protocol = "udp", port = 53, from = "192.0.2.0/24" }, { protocol = "icmp", from = "0.0.0.0/0" }]
`, p.usersAccount()
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

func (p *project) Inventory() (all []conformance.Resource) {
	for _, r := range p.cloud.Resources() {
		_, owner, _ := strings.Cut(r.Description, "slipway-id=")
		owner, _, _ = strings.Cut(owner, " ")
		all = append(all, conformance.Resource{Kind: r.Kind, ID: r.Path, Name: r.Name, Owner: owner, Content: r.JSON})
	}
	return all
}

func (p *project) UserData() (all []string) {
	for _, r := range p.cloud.Resources() {
		var instance struct {
			Metadata struct{ Items []struct{ Key, Value string } }
		}
		_ = json.Unmarshal([]byte(r.JSON), &instance) // other kinds have none
		for _, entry := range instance.Metadata.Items {
			if entry.Key == "user-data" {
				all = append(all, entry.Value)
			}
		}
	}
	return all
}

func (p *project) SetQuota(machines int) string {
	p.cloud.Change(func(c *gcpsim.Conditions) { c.MaxInstances = machines })
	return gcpsim.QuotaMessage
}

func (p *project) Withdraw() {
	p.cloud.Change(func(c *gcpsim.Conditions) { c.Withdrawn = []string{"c4a-standard-2", "ubuntu-2204-lts-arm64"} })
}
