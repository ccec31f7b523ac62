//go:build conformance

package digitaloceansim_test

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/digitaloceansim"
)

// The bodies of requests.
const (
	natGateway = `{"name": %q, "type": "PUBLIC", "region": "fra1", "size": 1, "vpcs": [{"vpc_uuid": %q, "default_gateway": true}]}`
	newDroplet = `{"name": %q, "region": "fra1", "size": "s-1vcpu-1gb", "image": "ubuntu-24-04-x64", "vpc_uuid": %q}`
	csiVolume  = `{"name": %q, "region": "fra1", "size_gigabytes": 1, "description": "Created by DigitalOcean CSI driver", "tags": [%s]}`
	ccmLB      = `{"name": %q, "region": "fra1", "vpc_uuid": %q, "droplet_ids": [%s], "forwarding_rules": [` + httpRule + `]}`
	httpRule   = `{"entry_protocol": "tcp", "entry_port": 80, "target_protocol": "tcp", "target_port": 30080}`
	tagDroplet = `{"resources": [{"resource_type": "droplet", "resource_id": %q}]}`
)

type object = map[string]any

func (t *team) do(method, path, format string, args ...any) error {
	_, err := t.cloud.Do(method, path, fmt.Sprintf(format, args...))
	return err
}

// make returns the ID of a new resource.
func (t *team) make(kind, format string, args ...any) (string, error) {
	text, err := t.cloud.Do("POST", "/v2/"+kind+"s", fmt.Sprintf(format, args...))
	var reply map[string]struct{ ID json.RawMessage }
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	return strings.Trim(string(reply[kind].ID), `"`), err
}

// owned returns the cluster's resources of a kind, whose names have a part.
func (t *team) owned(c conformance.Cluster, kind, part string) (all []digitaloceansim.Resource) {
	for _, r := range t.cloud.Resources() {
		if r.Kind == kind && ownerOf(r) == c.ID && strings.Contains(r.Name, part) {
			all = append(all, r)
		}
	}
	return all
}

func (t *team) Plant(what conformance.Planting, c conformance.Cluster) error {
	if what == conformance.Unrelated {
		return t.plantUnrelated(c.Name)
	}
	var errs []error
	note := func(id string, err error) string {
		errs = append(errs, err)
		return id
	}
	worker := t.owned(c, "droplet", "-general-")[0]
	var place struct {
		VPC string `json:"vpc_uuid"`
	}
	note("", json.Unmarshal(worker.JSON, &place))
	switch what {
	case conformance.Leftovers:
		note(t.make("load_balancer", ccmLB, fmt.Sprintf("a%021d%s1", 0, worker.ID), place.VPC, worker.ID))
		if c.Variant == conformance.Default {
			// A Service gets one before any node is ready.
			note(t.make("load_balancer", ccmLB, fmt.Sprintf("a%021d%s2", 0, worker.ID), place.VPC, ""))
		}
	case conformance.Volumes:
		// The first is of a driver that the user installed, and the others of Slipway's.
		mark := `"slipway:` + c.Name + ":" + c.ID + `:volume"`
		for i, tags := range []string{"", mark} {
			id := note(t.make("volume", csiVolume, fmt.Sprint("pvc-", c.ID, i), tags))
			note("", t.do("POST", "/v2/volumes/"+id+"/actions", `{"type": "attach", "droplet_id": %s}`, worker.ID))
		}
		note(t.make("volume", csiVolume, "pvc-loose-"+c.ID, mark))
	case conformance.Blocker:
		note(t.make("droplet", newDroplet, "stranger", place.VPC))
	case conformance.Tag:
		note(t.make("tag", `{"name": %q}`, conformance.ForeignTag))
		for _, d := range t.owned(c, "droplet", "") {
			note("", t.do("POST", "/v2/tags/"+conformance.ForeignTag+"/resources", tagDroplet, d.ID))
		}
	case conformance.Rule:
		for _, f := range t.owned(c, "firewall", "") {
			note("", t.do("POST", "/v2/firewalls/"+f.ID+"/rules", `{"inbound_rules": [{"protocol": "tcp", "ports": "22", "sources": {"addresses": [%q]}}]}`, conformance.ForeignRange))
		}
	default:
		return conformance.ErrNoSuchThing
	}
	return errors.Join(errs...)
}

// plantUnrelated takes the range that a cluster would choose first, too.
func (t *team) plantUnrelated(cluster string) error {
	var errs []error
	for i, name := range []string{cluster, cluster + "-slipway-test"} {
		vpc, err := t.make("vpc", `{"name": %q, "region": "fra1", "ip_range": "10.0.%d.0/24"}`, name, i)
		droplet, err2 := t.make("droplet", newDroplet, name, vpc)
		public, _, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
		key, err3 := ssh.NewPublicKey(public)
		errs = append(errs, err, err2, err3,
			t.do("POST", "/v2/vpc_nat_gateways", natGateway, name, vpc),
			t.do("POST", "/v2/tags", `{"name": "slipway:%s"}`, name),
			t.do("POST", "/v2/account/keys", `{"name": %q, "public_key": %q}`, name, ssh.MarshalAuthorizedKey(key)),
			t.do("POST", "/v2/firewalls", `{"name": "%s-worker", "inbound_rules": [{"protocol": "tcp", "ports": "22", "sources": {"addresses": ["0.0.0.0/0"]}}]}`, name),
			t.do("POST", "/v2/load_balancers", ccmLB, []string{name + "-api", "a" + strings.Repeat("0", 31)}[i], vpc, []string{droplet, ""}[i]),
			t.do("POST", "/v2/volumes", csiVolume, name, ""))
	}
	return errors.Join(errs...)
}

// put changes members of the first such resource of the cluster's, and sends it back.
func (t *team) put(kind, part string, changes object) func(conformance.Cluster) error {
	return func(c conformance.Cluster) error {
		r := t.owned(c, kind, part)[0]
		var body object
		if err := json.Unmarshal(r.JSON, &body); err != nil {
			return err
		}
		for _, member := range []string{"id", "ip", "status", "created_at", "size", "algorithm"} {
			delete(body, member)
		}
		if body["region"] != nil {
			body["region"] = "fra1"
		}
		maps.Copy(body, changes)
		text, err := json.Marshal(body)
		// A firewall's rules are not taken back as they are shown.
		respelt := strings.NewReplacer(`"ports":"0","protocol":"icmp"`, `"protocol":"icmp"`, `"ports":"0"`, `"ports":"all"`).Replace(string(text))
		return errors.Join(err, t.do("PUT", "/v2/"+kind+"s/"+r.ID, "%s", respelt))
	}
}

func (t *team) Drifts() []conformance.Drift {
	balancer := func(field string, changes object) conformance.Drift {
		return conformance.Drift{Kind: "load_balancer", Field: field, Do: t.put("load_balancer", "", changes)}
	}
	act := func(body string) func(conformance.Cluster) error {
		return func(c conformance.Cluster) error {
			return t.do("POST", "/v2/droplets/"+t.owned(c, "droplet", "-cp-")[0].ID+"/actions", "%s", body)
		}
	}
	opened := balancer("from", object{"firewall": object{}})
	opened.Variant = conformance.Private
	return []conformance.Drift{
		{Kind: "firewall", Field: "rules", Do: t.put("firewall", "-worker-", object{"outbound_rules": nil})},
		{Kind: "firewall", Field: "applies_to", Do: t.put("firewall", "-worker-", object{"tags": nil})},
		balancer("nodes", object{"size_unit": 3}),
		balancer("targets", object{"tag": ""}),
		balancer("forwarding", object{"forwarding_rules": []json.RawMessage{json.RawMessage(httpRule)}}),
		balancer("health_check", object{"health_check": nil}),
		balancer("proxy_protocol", object{"enable_proxy_protocol": true}),
		opened,
		{Kind: "load_balancer", Field: "internal", Impossible: "the API does not change a load balancer's network"},
		{Kind: "droplet", Field: "type", Do: act(`{"type": "resize", "size": "s-4vcpu-8gb"}`)},
		{Kind: "droplet", Field: "running", Do: act(`{"type": "power_off"}`)},
		// Deleting a role's tag takes it off the droplets and the firewall at once.
		{Kind: "droplet", Field: "tags", Do: func(c conformance.Cluster) error {
			return t.do("DELETE", "/v2/tags/"+t.owned(c, "tag", ":control-plane")[0].ID, "")
		}},
		// A droplet cannot move, but a VPC that is renamed is no longer the cluster's.
		{Kind: "droplet", Field: "vpc", Do: func(c conformance.Cluster) error {
			return t.do("PATCH", "/v2/vpcs/"+t.owned(c, "vpc", "")[0].ID, `{"name": "renamed"}`)
		}},
	}
}
