package spec

import (
	"context"
	"errors"

	"github.com/slipway/slipway/host/internal/outside"
)

// Tenant is a cluster file that a controller was given, and what its administrator has chosen for it.
type Tenant struct {
	// Name stands for the file's name.
	Name  string
	Text  []byte
	World outside.World
	// Bundle is the administrator's. Namespace and AgentImage are those of a hosted CCM, and empty if there can be none.
	Bundle, Namespace, AgentImage string
}

// LoadTenant is [Load] for a tenant. Each path in the result is a key of the tenant's Secret.
func LoadTenant(ctx context.Context, tenant Tenant, find func(ctx context.Context, provider string) (Plugin, error)) (*Cluster, error) {
	r := &reader{source: source{file: tenant.Name}, world: tenant.World, tenant: &tenant, faulty: map[string]bool{}}
	top, c, err := r.begin(textOf(tenant.Text))
	if err != nil {
		return nil, err
	}
	c.Path = tenant.Name
	top.get("state").notForTenants(outside.SettingNotAllowed, "the controller keeps the state itself", "remove this key")
	delete(top.members, "state")
	return r.load(ctx, top, c, find)
}

// notForTenants refuses a key that is set, if the file is a tenant's. It returns the value that is left.
func (v value) notForTenants(reason outside.Reason, message, mend string) value {
	if v.r.tenant != nil && v.data != nil {
		v.failWith(v.r.world.Refuse(outside.Refusal{Reason: reason, Key: v.key, Message: message, Mend: mend}))
		v.data = nil
	}
	return v
}

// secretKey reads a tenant's path.
func (v value) secretKey(path string) string {
	key, err := v.r.world.Key(v.key, path)
	if err == nil {
		_, err = v.r.world.Stat(key)
	}
	if errors.As(err, new(*outside.Refusal)) {
		v.failWith(err)
	} else if err != nil {
		v.fail("the cluster's Secret has no key "+quote(key), "put the file in the Secret, under that name")
	} else {
		return key
	}
	return ""
}

// readHosted reads [ccm.hosted] for a tenant. The pod runs in the controller's own cluster, and is made with the
// controller's rights, so the tenant chooses neither its place nor its images.
func (t *Tenant) readHosted(placement, image value, hosted *table) *HostedCCM {
	const remove = "remove this key"
	if t.Namespace == "" || t.AgentImage == "" {
		placement.notForTenants(outside.SettingNotAllowed, "this controller hosts no CCM", remove+", or ask its administrator")
	}
	image.notForTenants(outside.SettingNotAllowed, "a hosted CCM runs in the controller's cluster, and only with its provider's own image", remove)
	only := func(key string, allowed any, message string) {
		if v := hosted.get(key); v.data != allowed {
			v.notForTenants(outside.SettingNotAllowed, message, remove)
		}
	}
	only("namespace", t.Namespace, "a hosted CCM runs in the Cluster's own namespace, "+t.Namespace)
	only("agent_image", t.AgentImage, "the agent's image is the administrator's choice")
	only("kubeconfig", nil, "a hosted CCM runs in the controller's own cluster")
	const noVPN = "a VPN needs a privileged container in the controller's cluster"
	only("konnectivity", true, noVPN)
	for _, key := range []string{"vpn_server", "vpn_secret", "vpn_image"} {
		only(key, nil, noVPN)
	}
	return &HostedCCM{Namespace: t.Namespace, AgentImage: t.AgentImage}
}
