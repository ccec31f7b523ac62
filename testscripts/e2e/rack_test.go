//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/datacenter"
)

func init() { commands["rack"] = cmdRack }

// cmdRack is `rack PUBLIC_KEY_FILE NAME...`. It boots servers that Slipway knows nothing of, with the
// addresses 203.0.113.1 and 10.0.0.11, 203.0.113.2 and 10.0.0.12, and so on. Only the user "deploy" can
// log in, and may use sudo. $BALANCER leads to port 6443 of any of them. The servers last as long as the script.
func cmdRack(ts *testscript.TestScript, _ bool, args []string) {
	d := openDatacenter(ts, datacenter.Options{Resolvers: []netip.Addr{netip.MustParseAddr("198.51.100.53")}, PrivateLink: "eth1", PrivateMTU: 1500})
	ts.Check(d.SetNetwork("rack", datacenter.Network{Range: netip.MustParsePrefix("10.0.0.0/24")}))
	type user struct {
		Name  string   `json:"name"`
		Sudo  string   `json:"sudo"`
		Shell string   `json:"shell"`
		Keys  []string `json:"ssh_authorized_keys"`
	}
	config, err := json.Marshal(struct {
		Users []user `json:"users"`
		Hosts string `json:"manage_etc_hosts"`
	}{[]user{{"deploy", "ALL=(ALL) NOPASSWD:ALL", "/bin/bash", []string{strings.TrimSpace(ts.ReadFile(args[0]))}}}, "localhost"})
	ts.Check(err)

	var private, public []netip.Addr
	for i, name := range args[1:] {
		private = append(private, netip.AddrFrom4([4]byte{10, 0, 0, byte(11 + i)}))
		address, err := d.CreateServer(datacenter.Server{Name: name, UserData: "#cloud-config\n" + string(config), Network: "rack", Private: private[i], Public: true})
		ts.Check(err)
		public = append(public, address)
	}
	balancer, err := d.SetBalancer("api", datacenter.Balancer{
		Network: "rack", Private: netip.MustParseAddr("10.0.0.5"), Public: true, Ports: map[uint16]uint16{6443: 6443}, Targets: private,
	})
	ts.Check(err)
	ts.Setenv("BALANCER", balancer.String())
	for i, name := range args[1:] {
		ts.Check(retry(func() error {
			_, err := os.Stat(ts.MkAbs("cloud/machines/" + name + "/disk/var/lib/cloud/instances/" + name + "/boot-finished"))
			if err == nil {
				err = errors.Join(ts.Exec("address-of", name, "eth1"), ts.Exec("ssh-keyscan", public[i].String()))
			}
			return err
		}))
	}
}
