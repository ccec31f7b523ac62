package provision

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

// AdminAccess issues an administrator's certificate for the server at host:port.
func AdminAccess(cluster, address string, keys *pki.PKI, lifetime time.Duration) (kube.Access, error) {
	const user = "slipway-admin"
	identity, err := keys.Kubernetes.Issue(pki.Client{Name: user, Group: kube.AdminGroup}, time.Now(), lifetime)
	return kube.Access{Cluster: cluster, Server: "https://" + address, CA: keys.Kubernetes.Trusted(), User: user, Identity: identity}, err
}

// GiveHostKeys makes both host keys of each new machine that a cloud is to make. They are
// saved with its name, and so before the cloud or the machine sees either.
func GiveHostKeys(s *state.State) error {
	keys := map[string]state.HostKeys{}
	for _, machine := range s.Roster.Machines {
		if machine.HostKey != "" || machine.Host != nil {
			if machine.FirstHostKey != "" {
				keys[machine.Name] = s.Secrets.HostKeys[machine.Name]
			}
			continue
		}
		first, err := pki.NewSSHKey()
		if err != nil {
			return err
		}
		final, err := pki.NewSSHKey()
		if err != nil {
			return err
		}
		machine.FirstHostKey, machine.HostKey = first.Public, final.Public
		keys[machine.Name] = state.HostKeys{First: first.Private, Final: final.Private}
	}
	s.Secrets.HostKeys = keys
	return nil
}

// Login says how to reach a machine, and which host keys to believe.
func (t *Tunnels) Login(machine *state.Machine, ssh abi.SSH, key pki.Key) node.Login {
	if machine.Host != nil {
		return t.hostLogin(*machine.Host)
	}
	login := node.Login{World: t.world, SSH: ssh, PrivateKey: key.Private, HostKeys: []string{machine.HostKey}}
	if machine.FirstHostKey != "" {
		login.HostKeys = append(login.HostKeys, machine.FirstHostKey)
	}
	if machine.Role != abi.RoleBastion {
		login.Via = t.Bastion
	}
	return login
}

// Describe asks the plugin about a machine, and checks the answer.
func Describe(ctx context.Context, plugin Plugin, request abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	response, err := plugin.Bootstrap(ctx, request)
	if err != nil {
		return response, err
	}
	_, _, badAddress := net.SplitHostPort(response.SSH.Address)
	_, badIP := netip.ParseAddr(response.NodeIP)
	badNode := request.Machine.Role != abi.RoleBastion && (badIP != nil || len(validation.IsDNS1123Subdomain(response.NodeName)) > 0)
	if badLogin := request.Host == nil && (badAddress != nil || response.SSH.User == ""); badLogin || badNode {
		return response, fmt.Errorf("the plugin gave the login %q at %q, the node name %q and the IP address %q, which are not all valid; report this to the plugin's author",
			response.SSH.User, response.SSH.Address, response.NodeName, response.NodeIP)
	}
	return response, nil
}

// LocateWorkers is [Run.Relocate] for the workers. One that the plugin cannot place
// keeps the address that it had, if any.
func (r *Run) LocateWorkers(ctx context.Context) {
	_ = r.locate(ctx, func(m *state.Machine) bool { return m.Role == abi.RoleWorker && m.HasJoined() })
}
