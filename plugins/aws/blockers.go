package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const mendBlocker = "Slipway deletes nothing that it does not own, so remove that yourself and run the command again"

// search names things that stand in the way of a deletion and will not go by themselves.
type search func(cluster abi.Cluster, scope form) ([]string, error)

// blocked explains a DependencyViolation, which names nothing, and passes any other error on.
func blocked(cluster abi.Cluster, err error, scope form, more ...search) error {
	if codeOf(err) != "DependencyViolation" {
		return err
	}
	return inUse(cluster, err.Error(), scope, more...)
}

// inUse is an error to retry, unless something in the scope is there to stay.
// Interfaces outlive what they served by up to some minutes.
func inUse(cluster abi.Cluster, cause string, scope form, more ...search) error {
	var blockers []string
	for _, find := range append([]search{lastingInterfaces}, more...) {
		names, err := find(cluster, scope)
		if err != nil {
			return fmt.Errorf("%s; looking for what uses it: %w", cause, err)
		}
		blockers = append(blockers, names...)
	}
	if len(blockers) == 0 {
		return sdk.Retry("%s", cause)
	}
	const most = 10
	slices.Sort(blockers)
	if blockers = slices.Compact(blockers); len(blockers) > most {
		blockers = append(blockers[:most], fmt.Sprintf("and %d more", len(blockers)-most))
	}
	return sdk.Fatal(mendBlocker, "%s: it is used by %s", cause, strings.Join(blockers, ", "))
}

type interfaceFound struct {
	ec2Tags
	ID          string `select:"networkInterfaceId"`
	Description string `select:"description"`
	Instance    string `select:"attachment/instanceId"`
}

var interfaces = listing[interfaceFound]{ec2, "DescribeNetworkInterfaces", "networkInterfaceSet/item", 1000}

func lastingInterfaces(cluster abi.Cluster, scope form) (names []string, err error) {
	all, err := interfaces.all(scope)
	if err != nil {
		return nil, err
	}
	var machines []string
	for _, eni := range all {
		natID, ofNAT := strings.CutPrefix(eni.Description, "Interface for NAT Gateway ")
		balancerID, ofBalancer := strings.CutPrefix(eni.Description, "ELB ")
		var name string
		switch {
		case eni.Instance != "":
			machines = append(machines, eni.Instance)
		case ofNAT:
			name, err = lastingNAT(natID)
		case ofBalancer:
			name, err = lastingBalancer(cluster, balancerID)
		case !isOurs(cluster, eni.Tags):
			name = describe("the network interface", eni.ID, eni.Description)
		}
		if err != nil {
			return nil, err
		} else if name != "" {
			names = append(names, name)
		}
	}
	more, err := lastingInstances(machines)
	return append(names, more...), err
}

func describe(what, id, name string) string {
	if name == "" {
		return what + " " + id
	}
	return fmt.Sprintf("%s %s (%s)", what, id, name)
}

// lastingInstances names the cluster's own too: by now they are terminated, or are kept.
func lastingInstances(ids []string) (names []string, err error) {
	const perFilter = 100
	for chunk := range slices.Chunk(ids, perFilter) {
		live, err := listing[instanceBrief](instances).all(where("instance-id", chunk...).where("instance-state-name", liveStates...))
		if err != nil {
			return nil, err
		}
		for _, i := range live {
			names = append(names, describe("the instance", i.ID, i.Tags["Name"]))
		}
	}
	return names, nil
}

func lastingNAT(id string) (string, error) {
	all, err := nats.all(where("nat-gateway-id", id))
	if !slices.ContainsFunc(all, natFound.alive) {
		return "", err
	}
	return "the NAT gateway " + id, nil
}

// lastingBalancer takes "NAME" for a classic one, and otherwise "TYPE/NAME/ID".
func lastingBalancer(cluster abi.Cluster, id string) (string, error) {
	api, name := classic, id
	if parts := strings.Split(id, "/"); len(parts) == 3 {
		all, err := balancers.all(form{"Names.member.1": parts[1]})
		if len(all) == 0 {
			return "", unlessGone(err)
		}
		api, name, id = elb, parts[1], all[0].ARN
	}
	tags, err := balancerTags(api, id)
	if err != nil || isOurs(cluster, tags[id]) {
		return "", unlessGone(err)
	}
	return "the load balancer " + name, nil
}

// strangersInVPC finds what keeps a VPC without having an interface in it.
func strangersInVPC(cluster abi.Cluster, scope form) (names []string, _ error) {
	note := func(what, id string, tags map[string]string) {
		if !isOurs(cluster, tags) {
			names = append(names, describe(what, id, tags["Name"]))
		}
	}
	allSubnets, err := subnets.all(scope)
	if err != nil {
		return nil, err
	}
	for _, s := range allSubnets {
		note("the subnet", s.ID, s.Tags)
	}
	allGroups, err := groups.all(scope)
	if err != nil {
		return nil, err
	}
	for _, g := range allGroups {
		if g.Name != "default" {
			note("the security group", g.ID, g.Tags)
		}
	}
	tables, err := routeTables.all(scope)
	mainTable, _ := tableOf(tables, "")
	for _, t := range tables {
		if t.ID != mainTable.ID {
			note("the route table", t.ID, t.Tags)
		}
	}
	return names, err
}
