package digitaloceansim

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
)

const maxRules, maxFirewallTags, maxPeers = 50, 5, 1000

type firewall struct {
	firewallRequest
	ID     string `json:"id"`
	Status string `json:"status"`
}

func (f *firewall) identity() (id, name string) { return f.ID, f.Name }

type firewallRequest struct {
	Name     string   `json:"name"`
	In       []rule   `json:"inbound_rules"`
	Out      []rule   `json:"outbound_rules"`
	Droplets []int64  `json:"droplet_ids"`
	Tags     []string `json:"tags"`
}

type rule struct {
	Protocol     string `json:"protocol"`
	Ports        string `json:"ports"`
	Sources      peers  `json:"sources,omitzero"`
	Destinations peers  `json:"destinations,omitzero"`
}

type peers struct {
	Addresses []string `json:"addresses,omitempty"`
	Tags      []string `json:"tags,omitempty"`
	Droplets  []int64  `json:"droplet_ids,omitempty"`
	Balancers []string `json:"load_balancer_uids,omitempty"`
}

// portSyntax has no room for the "0" by which a reply says all ports.
var portSyntax = regexp.MustCompile(`^(all|[1-9]\d{0,4}(-\d{1,5})?)$`)

func (c *Cloud) routeFirewalls() {
	c.firewalls.serve(c, "/v2/firewalls", "firewall", nil)
	c.route("POST /v2/firewalls", with(func(_ *http.Request, in firewallRequest) (reply, error) {
		f := &firewall{ID: c.newUUID(), Status: "succeeded"}
		if err := c.setFirewall(f, in); err != nil {
			return reply{}, err
		}
		return c.firewalls.add(http.StatusAccepted, f), nil
	}))
	c.route("PUT /v2/firewalls/{id}", change(&c.firewalls, func(f *firewall, in firewallRequest) (reply, error) {
		return c.firewalls.reply(http.StatusOK, f), c.setFirewall(f, in)
	}))
	c.route("POST /v2/firewalls/{id}/rules", change(&c.firewalls, func(f *firewall, in firewallRequest) (reply, error) {
		if err := checkPorts(in); err != nil {
			return reply{}, err
		}
		return noContent, c.storeFirewall(f, firewallRequest{f.Name, slices.Concat(f.In, in.In), slices.Concat(f.Out, in.Out), f.Droplets, f.Tags})
	}))
	c.route("DELETE /v2/firewalls/{id}", c.firewalls.removeAtOnce())
}

func checkPorts(in firewallRequest) error {
	for _, r := range slices.Concat(in.In, in.Out) {
		if icmp := r.Protocol == "icmp"; icmp && r.Ports != "" || !icmp && !portSyntax.MatchString(r.Ports) {
			return invalid("You must specify a positive value for ports.")
		}
	}
	return nil
}

func (c *Cloud) setFirewall(f *firewall, in firewallRequest) error {
	if err := checkPorts(in); err != nil {
		return err
	}
	return c.storeFirewall(f, in)
}

func (c *Cloud) storeFirewall(f *firewall, in firewallRequest) error {
	if count := len(in.In) + len(in.Out); in.Name == "" || count == 0 || count > maxRules || len(in.Tags) > maxFirewallTags {
		return invalid("a firewall has a name, from 1 to %d rules and at most %d tags", maxRules, maxFirewallTags)
	}
	named := slices.Clone(in.Tags)
	for _, rules := range [][]rule{in.In, in.Out} {
		for i, r := range rules {
			addresses := slices.Concat(r.Sources.Addresses, r.Destinations.Addresses)
			if len(addresses) > maxPeers || slices.ContainsFunc(addresses, isNoAddress) {
				return invalid("the rule for %s %s is invalid", r.Protocol, r.Ports)
			}
			if r.Ports == "all" || r.Ports == "1-65535" || r.Protocol == "icmp" {
				rules[i].Ports = "0"
			}
			named = slices.Concat(named, r.Sources.Tags, r.Destinations.Tags)
		}
	}
	if err := c.requireTags(named); err != nil {
		return err
	}
	f.firewallRequest = firewallRequest{in.Name, orEmpty(in.In), orEmpty(in.Out), orEmpty(in.Droplets), orEmpty(in.Tags)}
	return nil
}

func isNoAddress(text string) bool {
	_, notOne := netip.ParseAddr(text)
	_, notRange := netip.ParsePrefix(text)
	return notOne != nil && notRange != nil
}
