package gcpsim

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
)

// script makes requests until one fails.
type script struct {
	cloud *Cloud
	err   error
}

func (s *script) post(dir string, o Object) string {
	if s.err == nil && s.cloud.find(dir+"/"+nameOf(o)) == nil {
		_, s.err = s.cloud.Do("POST", dir, string(encode(o)))
	}
	return dir + "/" + nameOf(o)
}

func (c *Cloud) find(at string) Object {
	found, _ := c.Do("GET", at, "") // nil if it is not there
	return found
}

// AddServices makes what the CCM does for one external and one internal Service, under the
// names of its source. uid is that in its ConfigMap, tag its node-tags, and instance a node's path.
func (c *Cloud) AddServices(uid, tag, instance string) error {
	node := c.find(instance)
	if node == nil {
		return fmt.Errorf("there is no instance %s", instance)
	}
	const region, about = "regions/" + Region + "/", `{"kubernetes.io/service-name":"default/web"}`
	s, card, shared := &script{cloud: c}, cardOf(node), "k8s-"+uid+"-node"
	newName := func() string { return "a" + hex.EncodeToString([]byte(rand.Text()))[:31] }
	outer, inner := newName(), newName()
	for _, name := range []string{"k8s-fw-" + outer, shared + "-http-hc", "k8s-fw-" + inner, shared + "-hc"} {
		s.post("global/firewalls", Object{"name": name, "network": card["network"], "targetTags": []string{tag}, "allowed": []Object{{"IPProtocol": "tcp"}}})
	}

	check := s.post("global/httpHealthChecks", Object{"name": shared})
	pool := s.post(region+"targetPools", Object{"name": outer, "description": about, "healthChecks": []string{check}, "instances": []any{node["selfLink"]}})
	ip := c.find(s.post(region+"addresses", Object{"name": outer, "description": about}))["address"]
	s.post(region+"forwardingRules", Object{"name": outer, "description": about, "target": pool, "IPAddress": ip})

	check = s.post("global/healthChecks", Object{"name": shared, "type": "HTTP"})
	group := s.post(zoneOf(instance)+"/instanceGroups", Object{"name": "k8s-ig--" + uid, "network": card["network"], "subnetwork": card["subnetwork"]})
	service := s.post(region+"backendServices", Object{
		"name": inner, "description": about, "loadBalancingScheme": "INTERNAL", "healthChecks": []string{check},
		"backends": []Object{{"group": group, "balancingMode": "CONNECTION"}},
	})
	s.post(region+"forwardingRules", Object{
		"name": inner, "description": about, "loadBalancingScheme": "INTERNAL", "backendService": service, "subnetwork": card["subnetwork"],
	})
	return s.err
}

// AddDisk makes one in a collection, as the CSI driver does with such a value of its
// flag --extra-labels. It attaches it to the instance at a path, unless that is empty.
func (c *Cloud) AddDisk(dir, name, extraLabels, instance string) error {
	labels := Object{}
	for pair := range strings.FieldsFuncSeq(extraLabels, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	s := &script{cloud: c}
	disk := s.post(dir, Object{"name": name, "labels": labels, "description": `{"storage.gke.io/created-by":"pd.csi.storage.gke.io"}`})
	if s.err == nil && instance != "" {
		_, s.err = c.Do("POST", path.Join(instance, "attachDisk"), string(encode(Object{"source": disk})))
	}
	return s.err
}

// AddInstance makes a stranger's in the zone -a, on the subnetwork at a path.
func (c *Cloud) AddInstance(name, description, subnetwork string) error {
	const zone = "zones/" + Region + "-a/"
	s := &script{cloud: c}
	s.post(zone+"instances", Object{
		"name": name, "description": description, "machineType": zone + "machineTypes/e2-micro", "networkInterfaces": []Object{{"subnetwork": subnetwork}},
		"disks": []Object{{"boot": true, "autoDelete": true, "initializeParams": Object{"sourceImage": "global/images/golden"}}},
	})
	return s.err
}

// AddNetwork makes a network and a subnetwork of one name, and returns the second's path.
func (c *Cloud) AddNetwork(name, addresses string) (string, error) {
	s := &script{cloud: c}
	network := s.post("global/networks", Object{"name": name, "autoCreateSubnetworks": false})
	at := s.post("regions/"+Region+"/subnetworks", Object{"name": name, "network": network, "ipCidrRange": addresses})
	return at, s.err
}

// Grant gives a member a role on the project, or with give false takes it away.
func (c *Cloud) Grant(role, member string, give bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policy.writes++
	var kept []binding
	for _, b := range c.policy.Bindings {
		if b.Role == role && b.Condition == nil {
			b.Members = slices.DeleteFunc(slices.Clone(b.Members), func(other string) bool { return other == member })
		}
		if len(b.Members) > 0 {
			kept = append(kept, b)
		}
	}
	if c.policy.Bindings = kept; give {
		c.policy.Bindings = append(kept, binding{Role: role, Members: []string{member}})
	}
}
