//go:build conformance

package openstacksim_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/openstacksim"
)

const nova, neutron, octavia, cinder = openstacksim.Nova, openstacksim.Neutron, openstacksim.Octavia, openstacksim.Cinder

// session is someone else at work in the project. It gathers its errors.
type session struct {
	*project
	conformance.Cluster
	err error
}

func (s *session) do(method, path, format string, args ...any) string {
	id, _, err := s.cloud.Do(method, path, fmt.Sprintf(format, args...))
	s.err = errors.Join(s.err, err)
	return id
}

func (s *session) post(path, format string, args ...any) string {
	return s.do("POST", path, format, args...)
}

func (s *session) put(r found, members string, args ...any) {
	s.do("PUT", r.Path, `{"`+r.Kind+`": {`+members+`}}`, args...)
}

// found is a resource, with some members that only some kinds have.
type found struct {
	openstacksim.Resource
	members struct {
		Network string                `json:"network_id"`
		Port    string                `json:"vip_port_id"`
		Subnet  string                `json:"vip_subnet_id"`
		Groups  []string              `json:"security_groups"`
		Rules   []struct{ ID string } `json:"security_group_rules"`
	}
}

func (s *session) all(wanted func(openstacksim.Resource) bool) (all []found) {
	for _, r := range s.cloud.Resources() {
		if f := (found{Resource: r}); wanted(r) {
			s.err, all = errors.Join(s.err, json.Unmarshal(r.JSON, &f.members)), append(all, f)
		}
	}
	return all
}

// owned returns the cluster's resources of a kind whose name or description holds part.
func (s *session) owned(kind, part string) []found {
	return s.all(func(r openstacksim.Resource) bool {
		return r.Kind == kind && strings.Contains(r.Name+r.Description, s.ID) && strings.Contains(r.Name+r.Description, part)
	})
}

func (s *session) one(kind, part string) found {
	all := s.owned(kind, part)
	if len(all) == 0 {
		s.err = errors.Join(s.err, fmt.Errorf("the cluster has no %s with %q", kind, part))
		return found{Resource: openstacksim.Resource{Path: "/none"}}
	}
	return all[0]
}

func list(texts ...string) string {
	text, _ := json.Marshal(append([]string{}, texts...)) // strings cannot fail
	return string(text)
}

func (s *session) tag(r found, tags ...string) {
	if r.Kind == "loadbalancer" {
		s.put(r, `"tags": %s`, list(tags...))
	} else {
		s.do("PUT", r.Path+"/tags", `{"tags": %s}`, list(tags...))
	}
}

func (s *session) routedSubnet(name, description, cidr string) (network, subnet string) {
	head := fmt.Sprintf(`"name": %q, "description": %q`, name, description)
	network = s.post(neutron+"/networks", `{"network": {%s}}`, head)
	subnet = s.post(neutron+"/subnets", `{"subnet": {%s, "network_id": %q, "ip_version": 4, "cidr": %q}}`, head, network, cidr)
	router := s.post(neutron+"/routers", `{"router": {%s, "external_gateway_info": {"network_id": %q}}}`, head, openstacksim.ExternalNetwork)
	s.do("PUT", neutron+"/routers/"+router+"/add_router_interface", `{"subnet_id": %q}`, subnet)
	return network, subnet
}

func (s *session) server(name, description, network string, tags ...string) string {
	_, reply, err := s.cloud.Do("GET", openstacksim.Glance+"/images?name=ubuntu2404", "")
	var offer struct{ Images [1]struct{ ID string } }
	s.err = errors.Join(s.err, err, json.Unmarshal(reply, &offer))
	port := s.post(neutron+"/ports", `{"port": {"name": %q, "description": %q, "network_id": %q}}`, name, description, network)
	return s.post(nova+"/servers", `{"server": {"name": %q, "description": %q, "flavorRef": "2", "imageRef": %q, "networks": [{"port": %q}], "tags": %s}}`,
		name, description, offer.Images[0].ID, port, list(tags...))
}

// service makes what the CCM does for a Service, in its words, and returns the security group.
func (s *session) service(cluster, subnet string) string {
	name := "kube_service_" + cluster + "_default_web"
	id := s.post(octavia+"/lbaas/loadbalancers", `{"loadbalancer": {"name": %q, "tags": [%[1]q], "vip_subnet_id": %q, "provider": "amphora",
		"description": "Kubernetes external service default/web from cluster %s"}}`, name, subnet, cluster)
	s.post(octavia+"/lbaas/listeners", `{"listener": {"loadbalancer_id": %q, "protocol": "TCP", "protocol_port": 80}}`, id)
	for _, balancer := range s.all(func(r openstacksim.Resource) bool { return r.ID == id }) {
		s.post(neutron+"/floatingips", `{"floatingip": {"floating_network_id": %q, "port_id": %q,
			"description": "Floating IP for Kubernetes external service default/web from cluster %s"}}`, openstacksim.ExternalNetwork, balancer.members.Port, cluster)
	}
	return s.post(neutron+"/security-groups", `{"security_group": {"name": "lb-sg-%s-default-web",
		"description": "Security Group for default/web Service LoadBalancer in cluster %s"}}`, rand.Text(), cluster)
}

func (s *session) volume(cluster, server string) {
	id := s.post(cinder+"/volumes", `{"volume": {"name": "pvc-%s", "size": 10, "metadata": {"cinder.csi.openstack.org/cluster": %q}}}`, rand.Text(), cluster)
	if server != "" {
		s.post(nova+"/servers/"+server+"/os-volume_attachments", `{"volumeAttachment": {"volumeId": %q}}`, id)
	}
}

// tagged are the kinds that take tags, by the API's word for each.
var tagged = map[string]string{
	"network": "network", "subnet": "subnet", "router": "router", "security_group": "security_group", "port": "port",
	"server": "server", "floating_ip": "floatingip", "api_address": "floatingip", "load_balancer": "loadbalancer",
}

func (p *project) Plant(what conformance.Planting, c conformance.Cluster) error {
	s, fullName := &session{project: p, Cluster: c}, c.Name+"-"+c.ID
	switch what {
	case conformance.Leftovers:
		group := s.service(fullName, s.one("loadbalancer", "-api").members.Subnet)
		for _, port := range s.owned("port", "") {
			s.put(port, `"security_groups": %s`, list(append(port.members.Groups, group)...))
		}
	case conformance.Volumes:
		s.volume(fullName, s.one("server", "").ID)
		s.volume(fullName, "")
	case conformance.Blocker:
		s.server("stranger", "", s.one("subnet", "").members.Network)
	case conformance.Unrelated:
		// They have the cluster's names, or parts of its marks, or come from a CCM that was told only its name.
		for name, description := range map[string]string{c.Name: "slipway-cluster=" + c.Name, c.Name + "-api": "copy of slipway-cluster=" + c.Name + " slipway-id=aaaaaaaaaaaa slipway-task=x"} {
			network, subnet := s.routedSubnet(name, description, "10.0.0.0/16")
			s.volume(name, s.server(name, description, network, "slipway-cluster="+c.Name))
			s.service(name, subnet)
			s.post(nova+"/os-keypairs", `{"keypair": {"name": %q, "public_key": "ssh-ed25519 AAAA"}}`, name)
			s.post(nova+"/os-server-groups", `{"server_group": {"name": %q, "policy": "affinity"}}`, name)
		}
	case conformance.Tag:
		for _, r := range s.all(func(r openstacksim.Resource) bool {
			return ownerOf(r.Description) == c.ID && r.Kind != "listener" && r.Kind != "pool"
		}) {
			s.tag(r, append(r.Tags, conformance.ForeignTag)...)
		}
	case conformance.Rule:
		for _, g := range s.owned("security_group", "") {
			s.post(neutron+"/security-group-rules", `{"security_group_rule": {"security_group_id": %q, "direction": "ingress", "ethertype": "IPv4",
				"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": %q}}`, g.ID, conformance.ForeignRange)
		}
	default:
		return conformance.ErrNoSuchThing
	}
	return s.err
}

func (p *project) Drifts() (drifts []conformance.Drift) {
	add := func(kind, field string, do func(*session)) {
		drifts = append(drifts, conformance.Drift{Kind: kind, Field: field, Do: func(c conformance.Cluster) error {
			s := &session{project: p, Cluster: c}
			do(s)
			return s.err
		}})
	}
	set := func(s *session, members string) {
		s.err = errors.Join(s.err, p.cloud.Set(s.one("server", "-cp-").ID, members))
	}
	parts := map[string]string{"floating_ip": "-cp-", "api_address": "-api"}
	for _, kind := range []string{"network", "subnet", "router", "security_group", "port", "server", "floating_ip", "api_address", "load_balancer"} {
		add(kind, "tags", func(s *session) {
			r := s.one(tagged[kind], parts[kind])
			s.tag(r, slices.DeleteFunc(r.Tags, func(tag string) bool { return strings.HasPrefix(tag, "team=") })...)
		})
	}
	for _, kind := range []string{"floating_ip", "api_address"} {
		add(kind, "port", func(s *session) { s.put(s.one("floatingip", parts[kind]), `"port_id": null`) })
	}
	add("router", "external_network", func(s *session) { s.put(s.one("router", ""), `"external_gateway_info": null`) })
	add("router", "subnets", func(s *session) {
		for _, address := range s.owned("floatingip", "") {
			s.put(address, `"port_id": null`)
		}
		s.do("PUT", s.one("router", "").Path+"/remove_router_interface", `{"subnet_id": %q}`, s.one("subnet", "").ID)
	})
	add("security_group", "rules", func(s *session) {
		rules := s.one("security_group", "-nodes").members.Rules
		for _, rule := range rules[min(2, len(rules)):] { // the first two let all out
			s.do("DELETE", neutron+"/security-group-rules/"+rule.ID, "")
		}
	})
	add("port", "security_groups", func(s *session) {
		s.put(s.one("port", "-cp-"), `"security_groups": [], "port_security_enabled": false`)
	})
	add("server", "running", func(s *session) { set(s, `{"status": "SHUTOFF"}`) })
	add("server", "type", func(s *session) {
		set(s, `{"flavor": {"original_name": "m1.large", "vcpus": 4, "ram": 8192, "disk": 80, "ephemeral": 0, "swap": 0}}`)
	})
	add("server", "addresses", func(s *session) { s.put(s.one("port", "-cp-"), `"device_id": "", "device_owner": ""`) })
	add("load_balancer", "listening", func(s *session) { s.do("DELETE", s.one("listener", "").Path, "") })
	add("load_balancer", "listening", func(s *session) { s.do("DELETE", s.one("pool", "").Path, "") })
	add("load_balancer", "from", func(s *session) { s.put(s.one("listener", ""), `"allowed_cidrs": ["198.51.100.0/24"]`) })
	add("load_balancer", "monitor", func(s *session) { s.put(s.one("healthmonitor", ""), `"url_path": "/"`) })
	add("member", "address", func(s *session) {
		s.err = errors.Join(s.err, p.cloud.Set(s.one("member", "").ID, `{"provisioning_status": "ERROR"}`))
	})
	add("subnet", "dns_servers", func(s *session) { s.put(s.one("subnet", ""), `"dns_nameservers": []`) })
	drifts[len(drifts)-1].Variant = full
	return drifts
}
