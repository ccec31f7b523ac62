//go:build conformance

package azuresim_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/azuresim"
	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
)

const (
	secret = "canary~client.secret-9f3kq7xw2m5z"

	// full has the CSI driver, an internal load balancer alone, and every key of a pool. Its
	// operations are followed by the header Location.
	full conformance.Variant = "full"

	// The user's own resources are in a group whose name is not in lower case.
	office      = azuresim.Subscription + "/resourceGroups/Office(1)"
	usersSubnet = office + "/providers/Microsoft.Network/virtualNetworks/Office/subnets/default"
)

func TestConformanceAzure(t *testing.T) {
	authority, err := azuresim.NewAuthority(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer authority.Close()
	conformancetest.Run(t, conformance.Provider{
		Name:          "azure",
		New:           func(options conformance.Options) (conformance.Cloud, error) { return newAccount(authority, options) },
		Credentials:   map[string]string{"AZURE_CLIENT_SECRET": secret},
		Variants:      []conformance.Variant{conformance.Private, conformance.Shared, full},
		FormerPool:    "type = 'Standard_D2ps_v5'\nimage = 'Canonical:0001-com-ubuntu-server-jammy:22_04-lts-arm64'\ndisk_gb = 100\nzones = ['3']",
		UserDataLimit: 65535,
		// A machine is three resources, and each is read before it is put.
		RequestsPerMachine: 12,
	})
}

// account adapts the simulator to the suite.
type account struct {
	*strict
	cloud *azuresim.Cloud
	url   string
	env   map[string]string
	// usersOwn makes the user's resource group and network, once.
	usersOwn func() error
}

func newAccount(authority *azuresim.Authority, options conformance.Options) (_ conformance.Cloud, err error) {
	a := &account{cloud: azuresim.New(secret), url: options.URL}
	a.cloud.Change(func(c *azuresim.Conditions) {
		c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
	})
	a.usersOwn = sync.OnceValue(func() error {
		_, err := a.cloud.AddGroup("Office(1)", nil)
		if err == nil {
			_, err = a.cloud.AddNetwork(office, "Office", "10.1.1.0/24")
		}
		return err
	})
	if a.env, err = authority.Env(options.URL); err == nil {
		a.strict, err = newStrict(a.cloud)
	}
	return a, err
}

func (a *account) IsWrite(r *http.Request, _ []byte) bool {
	return r.Method != http.MethodGet && !azuresim.IsLogin(r)
}

func (a *account) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) { azuresim.Throttle(w) }

func (a *account) Issued() []string { return a.cloud.Issued() }

func (a *account) Env() map[string]string { return a.env }

func (a *account) File(variant conformance.Variant) (string, error) {
	least := fmt.Sprintf("endpoints.arm = %q\ncloud.subscription = %q\ncloud.location = %q\n", a.url, azuresim.SubscriptionID, azuresim.Location)
	switch variant {
	case conformance.Default:
		return least, nil
	case conformance.Private:
		return least + "network.private = true\n", nil
	case conformance.Shared:
		return least + "cloud.resource_group = 'office(1)'\ncloud.subnet = '" + usersSubnet + "'\nnetwork.nodes = '10.1.1.0/24'\n", a.usersOwn()
	case full:
		a.cloud.Change(func(c *azuresim.Conditions) { c.OnlyLocation = true })
		return least + `csi.enabled = true
api = { load_balancer = "internal", from = ["10.8.0.0/16"] }
control_plane = { type = "standard_d4s_v5", image = "resf:rockylinux-x86_64:9-base", zones = ["1", "3"], cloud.disk_type = "Premium_ZRS" }
workers.general = { type = "Standard_A2_v2", disk_gb = 100, image = "` + office + `/providers/Microsoft.Compute/images/golden" }
network.nodes = "192.168.8.0/24"
network.ssh_from = ["192.0.2.0/24", "203.0.113.9"]
network.allow = [{ port = "30000-32767", from = "0.0.0.0/0" }, { protocol = "udp", port = 53, from = "192.0.2.0/24" }, { protocol = "icmp", from = "0.0.0.0/0" }]
`, nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

func (a *account) Inventory() (all []conformance.Resource) {
	for _, r := range a.cloud.Resources() {
		found := conformance.Resource{Kind: r.Type, ID: r.ID, Name: r.Name, Owner: r.Tags["slipway-id"], Content: r.JSON}
		if r.Group != "" {
			found.Holder = "resourceGroups/" + r.Group
		}
		all = append(all, found)
	}
	return all
}

func (a *account) UserData() (all []string) {
	for _, r := range a.cloud.Resources() {
		if r.UserData != "" {
			all = append(all, r.UserData)
		}
	}
	return all
}

func (a *account) SetQuota(machines int) string {
	a.cloud.Change(func(c *azuresim.Conditions) { c.MaxMachines = machines })
	return azuresim.QuotaMessage
}

func (a *account) Withdraw() {
	a.cloud.Change(func(c *azuresim.Conditions) {
		c.Withdrawn = []string{"Standard_D2ps_v5", "0001-com-ubuntu-server-jammy"}
	})
}
