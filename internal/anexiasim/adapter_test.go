//go:build conformance

package anexiasim_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/anexiasim"
	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
)

const (
	// full sets every key.
	full conformance.Variant = "full"
	// internalAddress is that of its API.
	internalAddress = "10.0.8.20"
)

func TestConformanceAnexia(t *testing.T) {
	conformancetest.Run(t, conformance.Provider{
		Name:        "anexia",
		New:         newAccount,
		Credentials: map[string]string{"ANEXIA_TOKEN": token},
		Variants:    []conformance.Variant{full},
		FormerPool:  "type = 'C4-M8'\nimage = 'Debian 12'\ndisk_gb = 60\ncloud.disk_type = 'STD1'",
		// Anexia tells of no limit, so this is the least among the other clouds.
		UserDataLimit: 16 << 10,
		// A VM's template, address, order and each tag take a request, and no poll covers two VMs.
		RequestsPerMachine: 12,
		Inapplicable: map[string]string{
			"02-shared-network": "every cluster is on the user's VLAN and load balancer, as those of 02-neighbours are",
			"22-foreign-rule":   "Anexia's API has no firewall",
		},
	})
}

// account adapts the simulator to the suite.
type account struct {
	*anexiasim.Cloud
	url   string
	files atomic.Int32
}

func newAccount(options conformance.Options) (conformance.Cloud, error) {
	a := &account{Cloud: anexiasim.New(token), url: options.URL}
	a.Change(func(c *anexiasim.Conditions) {
		c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
		// After a kill, the plugin may wait a quarter of an hour for a VM that was never ordered.
		c.Speed = 30
		c.Reserving = func() { time.Sleep(5 * time.Millisecond) }
	})
	return a, nil
}

func (a *account) IsWrite(r *http.Request, _ []byte) bool { return r.Method != http.MethodGet }

func (a *account) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	anexiasim.Refuse(w, http.StatusTooManyRequests, "Too many requests")
}

func (a *account) Env() map[string]string {
	return map[string]string{"ANEXIA_ENDPOINT": a.url + anexiasim.BasePath}
}

// File gives each cluster after the first a port of its own.
func (a *account) File(variant conformance.Variant) (string, error) {
	file := fmt.Sprintf("cloud.location = %q\ncloud.vlan = %q\ncloud.load_balancer = %q\nnetwork.nodes = %q\n",
		anexiasim.Location, anexiasim.VLAN, anexiasim.LoadBalancer, anexiasim.Nodes)
	if n := a.files.Add(1); n > 1 || variant == full {
		file += fmt.Sprintf("cloud.api_port = %d\n", 7000+n)
	}
	switch variant {
	case conformance.Default:
		return file, nil
	case full:
		return file + `cloud.api_address = "` + internalAddress + `"
cloud.dns_servers = ["192.0.2.53", "192.0.2.54"]
cloud.service_prefixes = ["c1c1c1c1c1c1c1c1c1c1c1c1c1c1c1c1"]
cloud.storage_interface = "d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1"
cloud.storage_class = "ENT6"
csi.enabled = true
api.load_balancer = "internal"
workers.general = { type = "C8-M32", image = "debian-13-b9", disk_gb = 200, cloud = { disk_type = "ENT6", cpu_performance_type = "performance" } }
`, nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

var ownerInName = regexp.MustCompile(`-([a-z0-9]{12})$`)

func (a *account) Inventory() (all []conformance.Resource) {
	for _, r := range a.Resources() {
		content, _ := json.Marshal(r) // it has only plain members
		resource := conformance.Resource{Kind: r.Kind, ID: r.ID, Name: r.Name, Content: string(content)}
		if match := ownerInName.FindStringSubmatch(r.Name); match != nil {
			resource.Owner = match[1]
		}
		all = append(all, resource)
	}
	return all
}

func (a *account) UserData() (all []string) {
	for _, r := range a.Resources() {
		if script, _ := base64.StdEncoding.DecodeString(r.VM.Script); len(script) > 0 {
			all = append(all, string(script))
		}
	}
	return all
}

func (a *account) SetQuota(machines int) string {
	a.Change(func(c *anexiasim.Conditions) { c.MaxVMs = machines })
	return anexiasim.QuotaMessage
}

func (a *account) Withdraw() {
	a.Change(func(c *anexiasim.Conditions) { c.Withdrawn = []string{"Debian 12", "STD1"} })
}
