package gcpsim

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// QuotaMessage starts the error of an operation that [Conditions.MaxInstances] stops.
const QuotaMessage = "Quota 'INSTANCES' exceeded."

var validLabel = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}$`)

func first(o Object, key string) Object { return append(elements[Object](o, key), nil)[0] }

func cardOf(instance Object) Object { return first(instance, "networkInterfaces") }

func accessOf(instance Object) Object { return first(cardOf(instance), "accessConfigs") }

func zoneOf(at string) string { return path.Dir(path.Dir(at)) }

func checkLabels(o Object) *refusal {
	labels := child(o, "labels")
	for key := range labels {
		if len(labels) > 64 || !validLabel.MatchString(key+"="+text(labels, key)) {
			return invalid("labels", "Label '%s' violates format constraints.", key)
		}
	}
	return nil
}

func checkInstance(c *Cloud, at string, o Object) *refusal {
	typePath, card, disk := resolve(text(o, "machineType")), cardOf(o), child(first(o, "disks"), "initializeParams")
	machineType, image, subnetwork := c.catalog(typePath), c.catalog(resolve(text(disk, "sourceImage"))), c.linked(card, "subnetwork")
	size, _ := strconv.Atoi(text(disk, "diskSizeGb"))
	least, _ := strconv.Atoi(text(image, "diskSizeGb"))
	account := c.items[accountsDir+"/"+text(first(o, "serviceAccounts"), "email")]
	switch diskType := text(disk, "diskType"); {
	case machineType == nil || zoneOf(typePath) != zoneOf(at):
		return invalid("machineType", "Machine type '%s' does not exist in the zone.", o["machineType"])
	case image == nil:
		return notFound(text(disk, "sourceImage"))
	case image["architecture"] != machineType["architecture"]:
		return invalid("disks", "The boot disk's architecture is not compatible with the machine type.")
	case size != 0 && size < least:
		return invalid("disks", "Requested disk size cannot be smaller than the image size (%d GB)", least)
	case diskType != "" && (zoneOf(resolve(diskType)) != zoneOf(at) || strings.HasPrefix(nameOf(machineType), "c4") != strings.Contains(diskType, "hyperdisk")):
		return invalid("disks", "%s disk type cannot be used by %s machine type.", diskType, nameOf(machineType))
	case subnetwork == nil:
		return invalid("networkInterfaces", "Subnetwork should be specified for custom subnetmode network")
	case o["serviceAccounts"] != nil && account == nil:
		return invalid("serviceAccounts", "The service account '%s' was not found.", first(o, "serviceAccounts")["email"])
	}
	if ip := accessOf(o)["natIP"]; ip != nil {
		if err := c.checkReserved("networkInterfaces", ip, nil); err != nil {
			return err
		}
	}
	o["machineType"], card["network"], child(o, "tags")["fingerprint"] = linkBase+typePath, subnetwork["network"], c.fingerprint()
	if err := checkLabels(disk); err != nil {
		return err
	}
	return checkTags(elements[string](child(o, "tags"), "items"))
}

func boot(c *Cloud, at string, o Object) *refusal {
	others := 0
	for other, it := range c.items {
		if kindOf(other) == "instances" && it.Object["status"] != "PROVISIONING" {
			others++
		}
	}
	if most := c.conditions.MaxInstances; most > 0 && others >= most {
		return refuse(http.StatusForbidden, "QUOTA_EXCEEDED", QuotaMessage+"  Limit: %d.0 in region %s.", most, Region)
	}
	attached := first(o, "disks")
	given, diskPath := child(attached, "initializeParams"), zoneOf(at)+"/disks/"+nameOf(o)
	disk := Object{"users": []any{linkBase + at}, "sourceImage": linkBase + resolve(text(given, "sourceImage"))}
	for from, to := range map[string]string{"labels": "labels", "diskSizeGb": "sizeGb", "diskType": "type"} {
		if given[from] != nil {
			disk[to] = given[from]
		}
	}
	fill(disk, diskKind.defaults)
	c.identify(diskPath, disk, diskKind)
	c.add(diskPath, disk)
	delete(attached, "initializeParams")
	attached["source"], cardOf(o)["networkIP"] = linkBase+diskPath, c.allocate(c.linked(cardOf(o), "subnetwork"))
	c.power(o, "RUNNING")
	return nil
}

// power lends a running instance a public address, and takes that back from any other.
func (c *Cloud) power(o Object, status string) {
	o["status"] = status
	access := accessOf(o)
	if access == nil {
		return
	}
	for _, it := range c.items {
		if ip := it.Object["address"]; ip != nil && ip == access["natIP"] {
			return
		}
	}
	if delete(access, "natIP"); status == "RUNNING" {
		access["natIP"] = c.allocate(nil)
	}
}

// release follows the deletion of an instance.
func (c *Cloud) release(at string, o Object) {
	for _, attached := range elements[Object](o, "disks") {
		if delete(c.linked(attached, "source"), "users"); attached["autoDelete"] == true {
			delete(c.items, resolve(text(attached, "source")))
		}
	}
	for other, it := range c.items {
		if zoneOf(other) == zoneOf(at) {
			it.endpoints = slices.DeleteFunc(it.endpoints, func(name string) bool { return name == nameOf(o) })
		}
	}
}

// prepare checks a request for one of a resource's verbs, and returns its effect.
func (c *Cloud) prepare(verb, at string, body Object) (func(), *refusal) {
	o := c.items[at].Object
	switch verb {
	case "setLabels":
		if body["labelFingerprint"] != o["labelFingerprint"] {
			return nil, stale("Labels")
		}
		return func() {
			if o["labels"], o["labelFingerprint"] = body["labels"], c.fingerprint(); len(child(body, "labels")) == 0 {
				delete(o, "labels")
			}
		}, checkLabels(body)
	case "setTags":
		if body["fingerprint"] != child(o, "tags")["fingerprint"] {
			return nil, stale("Tags")
		}
		return func() { o["tags"], body["fingerprint"] = body, c.fingerprint() }, checkTags(elements[string](body, "items"))
	case "start", "resume":
		if (o["status"] == "SUSPENDED") != (verb == "resume") {
			return nil, invalid("status", "An instance that is %s cannot %s.", o["status"], verb)
		}
		return func() { c.power(o, "RUNNING") }, nil
	case "stop":
		return func() { c.power(o, "TERMINATED") }, nil
	case "suspend":
		return func() { c.power(o, "SUSPENDED") }, nil
	case "setMachineType":
		return func() { o["machineType"] = linkBase + resolve(text(body, "machineType")) }, nil
	case "attachDisk":
		disk := c.linked(body, "source")
		if disk == nil {
			return nil, notFound(text(body, "source"))
		}
		return func() {
			disk["users"], body["source"] = []any{o["selfLink"]}, disk["selfLink"]
			o["disks"] = append(o["disks"].([]any), body)
		}, nil
	}
	return c.prepareEndpoints(verb == "attachNetworkEndpoints", at, body)
}

func (c *Cloud) prepareEndpoints(attach bool, at string, body Object) (func(), *refusal) {
	group, name := c.items[at], path.Base(text(first(body, "networkEndpoints"), "instance"))
	instance := c.items[zoneOf(at)+"/instances/"+name]
	switch {
	case instance == nil || cardOf(instance.Object)["subnetwork"] != group.Object["subnetwork"]:
		return nil, invalid("networkEndpoints", "The instance '%s' is not in the group's zone and subnetwork.", name)
	case instance.unusable:
		return nil, notReady(name)
	case slices.Contains(group.endpoints, name) == attach:
		return nil, invalid("networkEndpoints", "The endpoint '%s' is attached already, or is not attached.", name)
	}
	return func() {
		group.endpoints = slices.DeleteFunc(group.endpoints, func(other string) bool { return other == name })
		if attach {
			group.endpoints = append(group.endpoints, name)
		}
	}, nil
}

func (c *Cloud) listEndpoints(r request, at string) Object {
	var all []Object
	for _, name := range slices.Sorted(slices.Values(c.items[at].endpoints)) {
		ip := cardOf(c.items[zoneOf(at)+"/instances/"+name].Object)["networkIP"]
		all = append(all, Object{"networkEndpoint": Object{"instance": name, "ipAddress": ip}})
	}
	return c.paged(r, "items", all, func(o Object) string { return text(child(o, "networkEndpoint"), "instance") })
}
