package azuresim

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// This file has what others than Slipway make: a cluster's controllers, and people.

func ref(id string) Object { return Object{"id": id} }

func part(name string, properties Object) Object {
	return Object{"name": name, "properties": properties}
}

// Add puts a resource of a type, such as "loadBalancers", into a resource group, and returns its ID.
func (c *Cloud) Add(group, kindName, name string, body Object) (id string, err error) {
	for _, k := range kinds {
		if k.name == kindName {
			id = k.dir(group) + "/" + name
		}
	}
	setDefaults(body, Object{"location": Location})
	if kindName == publicIPs.name {
		body["properties"] = Object{"publicIPAllocationMethod": "Static"}
	}
	if kindName == publicIPs.name || kindName == loadBalancers.name || kindName == natGateways.name {
		body["sku"] = Object{"name": "Standard"}
	}
	if id == "" {
		return "", fmt.Errorf("there is no type %s", kindName)
	}
	_, err = c.Do("PUT", id, body)
	return id, err
}

// AddGroup returns the ID of a new resource group.
func (c *Cloud) AddGroup(name string, tags Object) (string, error) {
	id := Subscription + "/resourceGroups/" + name
	_, err := c.Do("PUT", id, Object{"location": Location, "tags": tags})
	return id, err
}

// AddNetwork returns the ID of a new virtual network's only subnet, "default".
func (c *Cloud) AddNetwork(group, name, cidr string) (string, error) {
	id, err := c.Add(group, virtualNetworks.name, name, Object{"properties": Object{
		"addressSpace": Object{"addressPrefixes": []string{cidr}}, "subnets": []Object{part("default", Object{"addressPrefix": cidr})},
	}})
	return id + "/subnets/default", err
}

// AddMachine makes a machine, with its interface and OS disk.
func (c *Cloud) AddMachine(group, name, subnet string) error {
	card, err := c.Add(group, networkInterfaces.name, name+"-nic", Object{"properties": Object{"ipConfigurations": []Object{part("ipconfig1", Object{"subnet": ref(subnet)})}}})
	if err != nil {
		return err
	}
	_, err = c.Add(group, virtualMachines.name, name, Object{"properties": Object{
		"hardwareProfile": Object{"vmSize": sizes[0].name}, "networkProfile": Object{"networkInterfaces": []Object{ref(card)}},
		"osProfile": Object{"linuxConfiguration": Object{"ssh": Object{"publicKeys": []Object{{"keyData": "ssh-ed25519 AAAA"}}}}},
		"storageProfile": Object{
			"imageReference": ref(group + "/providers/Microsoft.Compute/images/golden"),
			"osDisk":         Object{"name": name + "_OsDisk_1", "deleteOption": "Delete", "managedDisk": Object{}},
		},
	}})
	return err
}

// AddRule adds a rule that admits a range, at the first priority that is free from the given one on.
func (c *Cloud) AddRule(securityGroup, name, from string, priority int) error {
	return c.Edit(securityGroup, func(body Object) {
		for strings.Contains(encode(body), fmt.Sprintf(`"priority":%d,`, priority)) {
			priority++
		}
		Append(body, "properties", "securityRules", part(name, Object{
			"access": "Allow", "direction": "Inbound", "protocol": "Tcp", "priority": priority,
			"sourceAddressPrefix": from, "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "443",
		}))
	})
}

// AddServices does what a CCM with that --cluster-name does for a public and an internal Service.
// card is the ID of a node's network interface.
func (c *Cloud) AddServices(clusterName, card string) error {
	node, err := c.Do("GET", card, nil)
	if err != nil {
		return err
	}
	const service = "a0123456789abcdef0123456789abcde"
	group, configuration := groupOf(card), "properties/ipConfigurations/"+text(entries(node, "properties/ipConfigurations")[0], "name")+"/properties"
	address, err := c.Add(group, publicIPs.name, clusterName+"-"+service, Object{"tags": Object{"k8s-azure-cluster-name": clusterName, "k8s-azure-service": "default/web"}})
	errs := []error{err}
	for name, frontend := range map[string]Object{clusterName: {"publicIPAddress": ref(address)}, clusterName + "-internal": {"subnet": At(node, configuration+"/subnet")}} {
		balancer, err := c.Add(group, loadBalancers.name, name, Object{"properties": Object{
			"frontendIPConfigurations": []Object{part(service, frontend)}, "backendAddressPools": []Object{{"name": clusterName}},
		}})
		errs = append(errs, err, c.Edit(card, func(body Object) {
			Append(body, configuration, poolsMember, ref(balancer+"/backendAddressPools/"+clusterName))
		}))
	}
	if securityGroup := text(node, "properties/networkSecurityGroup/id"); securityGroup != "" {
		errs = append(errs, c.AddRule(securityGroup, "k8s-azure-lb_allow_IPv4_556f7044ec033071ec0dfcf7cd85bc93", "Internet", 500))
	}
	return errors.Join(errs...)
}

// AddDisk does what the storage driver does for a class whose parameter "tags" is given. It
// attaches the disk to a machine, unless that ID is empty.
func (c *Cloud) AddDisk(group, name, classTags, machine string) error {
	tags := Object{"k8s-azure-created-by": "kubernetes-azure-dd", "kubernetes.io-created-for-pv-name": name}
	for tag := range strings.SplitSeq(classTags, ",") {
		if key, value, ok := strings.Cut(tag, "="); ok {
			tags[key] = value
		}
	}
	id, err := c.Add(group, disks.name, name, Object{"tags": tags, "properties": Object{"diskSizeGB": 10}})
	if err != nil || machine == "" {
		return err
	}
	return c.Edit(machine, func(body Object) {
		Append(body, "properties/storageProfile", "dataDisks", Object{"name": path.Base(id), "createOption": "Attach", "managedDisk": ref(id)})
	})
}
