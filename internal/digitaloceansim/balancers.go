package digitaloceansim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

type balancer struct {
	balancerSettings
	ID        string `json:"id"`
	IP        string `json:"ip"`
	Status    string `json:"status"`
	Created   string `json:"created_at"`
	Region    region `json:"region"`
	Size      string `json:"size"`
	Algorithm string `json:"algorithm"`

	vpc *vpc
}

func (b *balancer) identity() (id, name string) { return b.ID, b.Name }

func (b *balancer) urn() string { return "do:loadbalancer:" + b.ID }

type balancerSettings struct {
	Name          string       `json:"name"`
	Type          string       `json:"type"`
	Network       string       `json:"network"`
	VPC           string       `json:"vpc_uuid"`
	Nodes         int          `json:"size_unit"`
	Tag           string       `json:"tag"`
	Droplets      []int64      `json:"droplet_ids"`
	Rules         []forwarding `json:"forwarding_rules"`
	HealthCheck   healthCheck  `json:"health_check"`
	ProxyProtocol bool         `json:"enable_proxy_protocol"`
	IdleTimeout   int          `json:"http_idle_timeout_seconds"`
	Firewall      struct {
		Allow []string `json:"allow"`
		Deny  []string `json:"deny"`
	} `json:"firewall"`
}

type balancerRequest struct {
	balancerSettings
	Region string `json:"region"`
}

type forwarding struct {
	EntryProtocol  string `json:"entry_protocol"`
	EntryPort      int    `json:"entry_port"`
	TargetProtocol string `json:"target_protocol"`
	TargetPort     int    `json:"target_port"`
	Certificate    string `json:"certificate_id"`
	Passthrough    bool   `json:"tls_passthrough"`
}

type healthCheck struct {
	Protocol  string `json:"protocol"`
	Port      int    `json:"port"`
	Path      string `json:"path"`
	Interval  int    `json:"check_interval_seconds"`
	Timeout   int    `json:"response_timeout_seconds"`
	Healthy   int    `json:"healthy_threshold"`
	Unhealthy int    `json:"unhealthy_threshold"`
}

func (c *Cloud) routeBalancers() {
	c.balancers.serve(c, "/v2/load_balancers", "load_balancer", nil)
	c.balancers.view = func(b *balancer) any {
		shown := *b
		for _, d := range c.droplets.items {
			if b.Tag != "" && slices.Contains(d.Tags, b.Tag) && d.VPC == b.VPC {
				shown.Droplets = append(slices.Clip(shown.Droplets), d.ID)
			}
		}
		return shown
	}
	c.route("POST /v2/load_balancers", with(func(_ *http.Request, in balancerRequest) (_ reply, err error) {
		b := &balancer{ID: c.newUUID(), Status: "new", Created: created, Region: regionOf(in.Region), Size: "lb-small", Algorithm: "round_robin"}
		if b.vpc, err = c.vpcFor(in.VPC, in.Region); err != nil {
			return reply{}, err
		}
		b.VPC, b.Type, b.Network = b.vpc.ID, cmp.Or(in.Type, "REGIONAL"), cmp.Or(in.Network, "EXTERNAL")
		if err := c.setBalancer(b, in); err != nil {
			return reply{}, err
		}
		address := b.vpc.join(b.Name, b.urn())
		if b.Network == "EXTERNAL" {
			address = c.newPublicAddress()
		}
		c.later(func() { b.Status, b.IP = "active", address })
		return c.balancers.add(http.StatusAccepted, b), nil
	}))
	c.route("PUT /v2/load_balancers/{id}", change(&c.balancers, func(b *balancer, in balancerRequest) (reply, error) {
		err := c.setBalancer(b, in)
		return c.balancers.reply(http.StatusOK, b), err
	}))
	c.route("DELETE /v2/load_balancers/{id}", c.balancers.at(func(_ *http.Request, b *balancer) (reply, error) {
		c.later(func() {
			c.balancers.remove(b)
			c.leave(b.vpc, b.urn())
		})
		return noContent, nil
	}))
}

// setBalancer resets what the request leaves out.
func (c *Cloud) setBalancer(b *balancer, in balancerRequest) error {
	s := in.balancerSettings
	s.VPC, s.Type, s.Network = cmp.Or(s.VPC, b.VPC), cmp.Or(s.Type, "REGIONAL"), cmp.Or(s.Network, "EXTERNAL")
	s.Nodes, s.IdleTimeout = cmp.Or(s.Nodes, 1), cmp.Or(s.IdleTimeout, 60)
	s.HealthCheck = cmp.Or(s.HealthCheck, healthCheck{Protocol: "http", Port: 80, Path: "/", Interval: 10, Timeout: 5, Healthy: 3, Unhealthy: 5})
	s.Droplets, s.Firewall.Allow, s.Firewall.Deny = orEmpty(s.Droplets), orEmpty(s.Firewall.Allow), orEmpty(s.Firewall.Deny)
	ports := map[int]bool{}
	for _, r := range s.Rules {
		ports[r.EntryPort] = true
	}
	switch {
	case s.VPC != b.VPC || s.Type != b.Type || s.Network != b.Network || in.Region != b.Region.Slug:
		return invalid("the region, VPC, type and network cannot be changed")
	case s.Tag != "" && len(s.Droplets) > 0:
		return invalid("tag and droplet_ids are mutually exclusive")
	case s.Name == "" || len(ports) == 0 || len(ports) != len(s.Rules):
		return invalid("a load balancer has a name, and one forwarding rule for each of its ports")
	case slices.ContainsFunc(slices.Concat(s.Firewall.Allow, s.Firewall.Deny), func(entry string) bool {
		kind, address, _ := strings.Cut(entry, ":")
		return isNoAddress(address) || kind != map[bool]string{false: "ip", true: "cidr"}[strings.Contains(address, "/")]
	}):
		return invalid("a firewall rule is ip:ADDRESS or cidr:RANGE")
	}
	b.balancerSettings = s
	return nil
}
