package digitaloceansim

import "net/http"

type gateway struct {
	byUUID
	gatewaySettings
	State    string        `json:"state"`
	VPCs     []gatewaySide `json:"vpcs"`
	Egresses members       `json:"egresses,omitempty"`

	vpc       *vpc
	isDefault bool
}

type gatewaySettings struct {
	Type       string `json:"type"`
	Region     string `json:"region"`
	Size       int    `json:"size"`
	TCPTimeout int    `json:"tcp_timeout_seconds,omitempty"`
}

type gatewaySide struct {
	VPC string `json:"vpc_uuid"`
	IP  string `json:"gateway_ip"`
}

type gatewayRequest struct {
	gatewaySettings
	Name string `json:"name"`
	VPCs []struct {
		VPC     string `json:"vpc_uuid"`
		Default bool   `json:"default_gateway"`
	} `json:"vpcs"`
}

func (g *gateway) urn() string { return "do:nat_gateway:" + g.ID }

func (c *Cloud) routeGateways() {
	c.gateways.serve(c, "/v2/vpc_nat_gateways", "vpc_nat_gateway", nil)
	c.route("POST /v2/vpc_nat_gateways", with(func(_ *http.Request, in gatewayRequest) (reply, error) {
		if len(in.VPCs) != 1 || in.Type != "PUBLIC" || in.Size < 1 {
			return reply{}, invalid("a NAT gateway is public, has a size, and serves one VPC")
		}
		v, err := c.vpcFor(in.VPCs[0].VPC, in.Region)
		if err != nil {
			return reply{}, err
		}
		g := &gateway{byUUID: byUUID{c.newUUID(), in.Name}, gatewaySettings: in.gatewaySettings, State: "NEW", vpc: v, isDefault: in.VPCs[0].Default}
		g.VPCs = []gatewaySide{{v.ID, v.join(g.Name, g.urn())}}
		c.later(func() {
			if g.State == "NEW" {
				g.State, g.Egresses = "ACTIVE", members{"public_gateways": []members{{"ipv4": c.newPublicAddress()}}}
			}
		})
		return c.gateways.add(http.StatusAccepted, g), nil
	}))
	c.route("DELETE /v2/vpc_nat_gateways/{id}", c.gateways.at(func(_ *http.Request, g *gateway) (reply, error) {
		g.State = "DELETING"
		c.later(func() {
			c.gateways.remove(g)
			c.leave(g.vpc, g.urn())
		})
		return reply{status: http.StatusAccepted}, nil
	}))
}
