package main

import (
	"cmp"
	"strings"

	"github.com/slipway/slipway/sdk"
)

type routeTableSpec struct {
	tagged
	VPC ref `json:"vpc"`
	// Gateway is where the default route leads. Other routes are left alone.
	Gateway ref `json:"gateway"`
}

type routeTableFound struct {
	ec2Tags
	ID     string `select:"routeTableId"`
	Routes []struct {
		To      string `select:"destinationCidrBlock"`
		Gateway string `select:"gatewayId"`
		NAT     string `select:"natGatewayId"`
		State   string `select:"state"`
	} `select:"routeSet/item"`
	Associations []struct {
		ID     string `select:"routeTableAssociationId"`
		Subnet string `select:"subnetId"`
		Main   bool   `select:"main"`
	} `select:"associationSet/item"`
}

var routeTables = listing[routeTableFound]{ec2, "DescribeRouteTables", "routeTableSet/item", 100}

func (t routeTableFound) gateway() string {
	for _, route := range t.Routes {
		if route.To == sdk.Everywhere && route.State != "blackhole" {
			return cmp.Or(route.NAT, route.Gateway)
		}
	}
	return ""
}

// tableOf finds a subnet's table and its association. With no subnet it finds the main one.
func tableOf(tables []routeTableFound, subnet string) (table routeTableFound, association string) {
	for _, table := range tables {
		for _, a := range table.Associations {
			if a.Subnet == subnet && a.Main == (subnet == "") {
				return table, a.ID
			}
		}
	}
	return routeTableFound{}, ""
}

var routeTableFields = fields[routeTableSpec]{
	{name: "vpc"},
	{name: "gateway", repair: func(w write[routeTableSpec]) error {
		via, param := w.Spec.Gateway.Get(), "GatewayId"
		if strings.HasPrefix(via, "nat-") {
			param = "NatGatewayId"
		}
		route := form{"RouteTableId": w.Actual.ID, "DestinationCidrBlock": sdk.Everywhere, param: via}
		if err := ec2.do("CreateRoute", route); codeOf(err) != "RouteAlreadyExists" {
			return err
		}
		return ec2.do("ReplaceRoute", route)
	}},
	tagsField[routeTableSpec](retagEC2),
}

var routeTable = sdk.Kind[routeTableSpec, outputs]{
	Name:   "route_table",
	Uses:   []string{gateway.Name},
	Fields: routeTableFields.describe(),
	Observe: observer(routeTables, func(t routeTableFound) item[routeTableSpec] {
		return found(t.ID, routeTableSpec{tagged: tagsFound(t.Tags), Gateway: sdk.Known(t.gateway())})
	}),
	Create: func(w write[routeTableSpec]) (result, error) {
		params := form{"VpcId": w.Spec.VPC.Get(), "ClientToken": w.IdempotencyKey}
		id, err := ec2.text("CreateRouteTable", tagging(w, params, "route-table"), "routeTable/routeTableId")
		if err != nil {
			return result{}, err
		}
		return routeTableFields.finish(w, outputs{ID: id}, "gateway")
	},
	Update: routeTableFields.update,
	Delete: deleteRouteTable,
}

// deleteRouteTable follows the deletion of our subnets, so one that still uses
// the table is a stranger's or is kept, and must not lose its routes.
func deleteRouteTable(w write[routeTableSpec]) (string, error) {
	tables, err := routeTables.all(where("route-table-id", w.Actual.ID))
	if err != nil || len(tables) == 0 {
		return "", err
	}
	for _, a := range tables[0].Associations {
		if a.Main {
			return "", sdk.Fatal("make another the main one, and run the command again", "%s has become its VPC's main route table", w.Actual.ID)
		}
		users, err := subnets.all(where("subnet-id", a.Subnet))
		if err != nil {
			return "", err
		}
		if len(users) > 0 && isOurs(w.Cluster, users[0].Tags) {
			return "", sdk.Retry("%s is still used by the subnet %s", w.Actual.ID, a.Subnet)
		} else if len(users) > 0 {
			return "", sdk.Fatal(mendBlocker, "%s is used by the subnet %s", w.Actual.ID, a.Subnet)
		}
		if err := unlessGone(ec2.do("DisassociateRouteTable", form{"AssociationId": a.ID})); err != nil {
			return "", err
		}
	}
	return "", unlessGone(ec2.do("DeleteRouteTable", form{"RouteTableId": w.Actual.ID}))
}
