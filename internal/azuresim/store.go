package azuresim

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// kind is a type of resource.
type kind struct {
	namespace, name string
	// stateful says that it has a provisioningState, and slow that a PUT takes an operation.
	stateful, slow bool
	// inUse is the code with which its deletion is refused while something refers to it.
	inUse string
	// admit checks a resource that is being put, and fills it in. was is nil for a new one.
	admit func(c *Cloud, r, was *resource) *refusal
}

func (k *kind) dir(scope string) string { return scope + "/providers/" + k.namespace + "/" + k.name }

const network, compute = "Microsoft.Network", "Microsoft.Compute"

var (
	resourceGroups    = &kind{namespace: "Microsoft.Resources", name: "resourceGroups", stateful: true}
	roleAssignments   = &kind{namespace: "Microsoft.Authorization", name: "roleAssignments"}
	identities        = &kind{namespace: "Microsoft.ManagedIdentity", name: "userAssignedIdentities"}
	virtualNetworks   = &kind{namespace: network, name: "virtualNetworks", stateful: true, slow: true, inUse: "InUseSubnetCannotBeDeleted"}
	securityGroups    = &kind{namespace: network, name: "networkSecurityGroups", stateful: true, slow: true, inUse: "InUseNetworkSecurityGroupCannotBeDeleted"}
	natGateways       = &kind{namespace: network, name: "natGateways", stateful: true, slow: true, inUse: "CannotDeleteNatGatewayAssociatedToSubnet"}
	publicIPs         = &kind{namespace: network, name: "publicIPAddresses", stateful: true, slow: true, inUse: "PublicIPAddressCannotBeDeleted"}
	loadBalancers     = &kind{namespace: network, name: "loadBalancers", stateful: true}
	networkInterfaces = &kind{namespace: network, name: "networkInterfaces", stateful: true, inUse: "NicInUse"}
	virtualMachines   = &kind{namespace: compute, name: "virtualMachines", stateful: true, slow: true}
	disks             = &kind{namespace: compute, name: "disks", stateful: true, inUse: "OperationNotAllowed"}

	kinds = []*kind{roleAssignments, identities, virtualNetworks, securityGroups, natGateways, publicIPs, loadBalancers, networkInterfaces, virtualMachines, disks}
)

func init() {
	roleAssignments.admit, identities.admit, virtualMachines.admit = admitAssignment, admitIdentity, admitMachine
	virtualNetworks.admit, securityGroups.admit, natGateways.admit = admitNetwork, admitSecurityGroup, admitGateway
	publicIPs.admit, loadBalancers.admit, networkInterfaces.admit = admitAddress, admitBalancer, admitInterface
}

type resource struct {
	kind *kind
	id   string
	body Object
	made time.Time
	// refers has the IDs of what it refers to, in other resources.
	refers []string
	state  string
	busy   *operation

	power, userData string
}

func (r *resource) name() string { return path.Base(r.id) }

func (r *resource) properties() Object { return member(r.body, "properties") }

func invalid(code, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, code, format, args...)
}

// errLocked refuses a write to a resource on which another is under way.
var errLocked = refuse(http.StatusTooManyRequests, "RetryableErrorDueToAnotherOperation", "Another operation is under way.")

func (c *Cloud) guid() string {
	c.serial++
	return fmt.Sprintf("00000000-0000-4000-8000-%012d", c.serial)
}

func (c *Cloud) item(r call, k *kind, id string) (int, any, *refusal) {
	was := c.find(id)
	if was != nil && was.busy != nil && r.Method != http.MethodGet {
		if c.finish(was.busy); !r.backstage && k.namespace == network {
			return 0, nil, errLocked
		}
		was = c.find(id)
	}
	if match := r.Header.Get("If-Match"); match != "" && (was == nil || match != was.body["etag"]) {
		return 0, nil, refuse(http.StatusPreconditionFailed, "PreconditionFailed", "Precondition failed.")
	}
	switch {
	case r.Method == http.MethodPut:
		return c.put(r, k, id, was)
	case was == nil && r.Method == http.MethodDelete && k != resourceGroups:
		return http.StatusNoContent, nil, nil
	case was == nil:
		return 0, nil, refuse(http.StatusNotFound, "ResourceNotFound", "The resource %s was not found.", id)
	case r.Method == http.MethodGet:
		return http.StatusOK, c.show(was, r.URL.Query().Get("$expand") == "instanceView"), nil
	case r.Method == http.MethodPatch:
		return c.patch(r, was)
	case r.Method == http.MethodDelete:
		return c.delete(r, was)
	}
	return 0, nil, refuse(http.StatusMethodNotAllowed, "MethodNotAllowed", "%s is not allowed.", r.Method)
}

func (c *Cloud) put(r call, k *kind, id string, was *resource) (int, any, *refusal) {
	now, status := &resource{kind: k, id: id, body: r.body, made: time.Now(), state: "Succeeded", power: "running"}, http.StatusCreated
	if r.backstage {
		now.made = time.Time{}
	}
	if was != nil {
		now.id, now.made, now.power, now.userData, status = was.id, was.made, was.power, was.userData, http.StatusOK
	}
	if k != roleAssignments && zonesOf[text(now.body, "location")] == nil {
		return 0, nil, invalid("LocationNotAvailableForResourceType", "The location '%s' is not available.", text(now.body, "location"))
	}
	setDefaults(now.body, Object{"properties": Object{}})
	if err := c.link(now); err != nil {
		return 0, nil, err
	}
	if k.admit != nil {
		if err := k.admit(c, now, was); err != nil {
			return 0, nil, err
		}
	}
	if err := c.requirePartsKept(now, was); err != nil {
		return 0, nil, err
	}
	c.resources[strings.ToLower(id)] = now
	c.touch(now)
	if state := map[bool]string{false: "Updating", true: "Creating"}[k == virtualMachines && was == nil]; k.slow || c.failureDue(r, k) {
		c.begin(r, now, state, nil)
	} else if k.namespace == network {
		c.finish(c.begin(r, now, state, nil))
	}
	shown := c.render(now, false)
	if now.busy != nil && k == publicIPs {
		delete(member(shown, "properties"), "ipAddress")
	}
	if now.busy != nil && c.conditions.OnlyLocation {
		return http.StatusAccepted, nil, nil
	}
	return status, shown, nil
}

func (c *Cloud) touch(r *resource) {
	maps.Copy(r.body, Object{"id": r.id, "name": r.name(), "type": r.kind.namespace + "/" + r.kind.name})
	if r.kind.namespace == network || r.kind == virtualMachines {
		r.body["etag"] = `W/"` + c.guid() + `"`
	}
	for _, part := range partsOf(r) {
		part["etag"] = r.body["etag"]
	}
}

// partsOf returns the entries of a network resource's lists that have a name, by their IDs.
func partsOf(r *resource) map[string]Object {
	parts := map[string]Object{}
	for list := range r.properties() {
		for _, entry := range entries(r.properties(), list) {
			if name := text(entry, "name"); name != "" && r.kind.namespace == network {
				parts[r.id+"/"+list+"/"+name] = entry
			}
		}
	}
	return parts
}

func ownerOf(id string) string {
	parts := strings.Split(id, "/")
	return strings.Join(parts[:min(len(parts), 9)], "/")
}

// resolve spells the ID of a resource or of its part as Azure has it, and is empty if there is none.
func (c *Cloud) resolve(id string) string { return spelling(c.find(ownerOf(id)), id) }

func spelling(owner *resource, id string) string {
	if owner == nil {
		return ""
	}
	for _, known := range append(slices.Collect(maps.Keys(partsOf(owner))), owner.id) {
		if strings.EqualFold(known, id) {
			return known
		}
	}
	return ""
}

// link gives a resource's parts their IDs, and checks its references.
func (c *Cloud) link(r *resource) (err *refusal) {
	for id, part := range partsOf(r) {
		setDefaults(part, Object{"properties": Object{}})
		part["id"], part["type"] = id, r.kind.namespace+"/"+r.kind.name+"/"+path.Base(path.Dir(id))
		member(part, "properties")["provisioningState"] = "Succeeded"
	}
	walk(r.properties(), func(o Object) {
		id := text(o, "id")
		if id == "" || o["name"] != nil || strings.Contains(id, "/images/") {
			return
		}
		owner := c.find(ownerOf(id))
		if strings.EqualFold(ownerOf(id), r.id) {
			owner = r
		}
		switch known := spelling(owner, id); {
		case known == "":
			err = invalid("InvalidResourceReference", "Resource %s referenced by resource %s was not found.", id, r.id)
		case owner != r && owner.busy != nil:
			err = invalid("ReferencedResourceNotProvisioned", "Cannot proceed because resource %s used by resource %s is not in Succeeded state.", id, r.id)
			c.finish(owner.busy)
		case owner != r:
			r.refers = append(r.refers, known)
			fallthrough
		default:
			o["id"] = known
		}
	})
	return err
}

// usersOf returns what refers to a resource, or to a part of it.
func (c *Cloud) usersOf(r *resource) (users []*resource) {
	for _, other := range c.resources {
		if slices.ContainsFunc(other.refers, func(id string) bool { return strings.HasPrefix(id+"/", r.id+"/") }) {
			users = append(users, other)
		}
	}
	slices.SortFunc(users, func(a, b *resource) int { return strings.Compare(a.id, b.id) })
	return users
}

// requirePartsKept refuses a PUT that leaves out a subnet or a pool which is in use.
func (c *Cloud) requirePartsKept(now, was *resource) *refusal {
	if was == nil {
		return nil
	}
	for _, user := range c.usersOf(was) {
		for _, id := range user.refers {
			if ownerOf(id) == was.id && spelling(now, id) == "" {
				return invalid("InUseSubnetCannotBeDeleted", "%s is in use by %s and cannot be deleted.", path.Base(id), user.id)
			}
		}
	}
	return nil
}

// patch replaces the tags, and adds to a machine's identities.
func (c *Cloud) patch(r call, now *resource) (int, any, *refusal) {
	for name, value := range r.body {
		switch {
		case name == "tags":
			now.body[name] = value
		case name == "identity" && now.kind == virtualMachines:
			if assigned := member(value, "userAssignedIdentities"); assigned != nil {
				setDefaults(assigned, member(now.body, "identity/userAssignedIdentities"))
			}
			if err := c.checkIdentities(r.body); err != nil {
				return 0, nil, err
			}
			now.body[name] = value
		default:
			return 0, nil, invalid("InvalidRequestContent", "The member %s cannot be patched.", name)
		}
	}
	if c.touch(now); now.kind == virtualMachines {
		c.begin(r, now, "Updating", nil)
	}
	if now.busy != nil && c.conditions.OnlyLocation {
		return http.StatusAccepted, nil, nil
	}
	return http.StatusOK, c.render(now, false), nil
}

func (c *Cloud) delete(r call, doomed *resource) (int, any, *refusal) {
	if users := c.usersOf(doomed); len(users) > 0 && doomed.kind.inUse != "" {
		return 0, nil, invalid(doomed.kind.inUse, "%s is in use by %s and cannot be deleted.", doomed.name(), users[0].id)
	}
	if !doomed.kind.stateful {
		c.erase(doomed)
		return http.StatusOK, nil, nil
	}
	c.begin(r, doomed, "Deleting", func() { c.erase(doomed) })
	return http.StatusAccepted, nil, nil
}

// erase takes with a resource all that is in it, a machine's OS disk, and the places in a load balancer's pools.
func (c *Cloud) erase(r *resource) {
	maps.DeleteFunc(c.resources, func(_ string, other *resource) bool { return strings.HasPrefix(other.id+"/", r.id+"/") })
	if disk := member(r.body, "properties/storageProfile/osDisk"); disk["deleteOption"] == "Delete" {
		delete(c.resources, strings.ToLower(text(disk, "managedDisk/id")))
	}
	for _, user := range c.usersOf(r) {
		user.refers = slices.DeleteFunc(user.refers, func(id string) bool { return ownerOf(id) == r.id })
		walk(user.properties(), func(o Object) {
			if pools, ok := o[poolsMember].([]any); ok {
				o[poolsMember] = slices.DeleteFunc(pools, func(pool any) bool { return ownerOf(text(pool, "id")) == r.id })
			}
		})
	}
}
