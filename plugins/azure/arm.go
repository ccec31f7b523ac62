package main

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/slipway/slipway/sdk"
)

const statusAccepted, statusNotFound = 202, 404

// arm is Azure Resource Manager.
var arm = sdk.API{Endpoint: "arm"}

// To explain a refusal can take another request, so the two would depend on each other.
func init() { arm.Explain = explainReply }

// collection is a type of resource, and the version of its API.
type collection struct{ name, version string }

const networkVersion, computeVersion = "2025-03-01", "2025-04-01"

var (
	resourceGroups    = collection{"Microsoft.Resources/resourceGroups", "2025-04-01"}
	virtualNetworks   = collection{"Microsoft.Network/virtualNetworks", networkVersion}
	securityGroups    = collection{"Microsoft.Network/networkSecurityGroups", networkVersion}
	natGateways       = collection{"Microsoft.Network/natGateways", networkVersion}
	publicIPs         = collection{"Microsoft.Network/publicIPAddresses", networkVersion}
	loadBalancers     = collection{"Microsoft.Network/loadBalancers", networkVersion}
	networkInterfaces = collection{"Microsoft.Network/networkInterfaces", networkVersion}
	virtualMachines   = collection{"Microsoft.Compute/virtualMachines", computeVersion}
	disks             = collection{"Microsoft.Compute/disks", "2024-03-02"}
	skus              = collection{"Microsoft.Compute/skus", "2021-07-01"}
	identities        = collection{"Microsoft.ManagedIdentity/userAssignedIdentities", "2024-11-30"}
	roleAssignments   = collection{"Microsoft.Authorization/roleAssignments", "2022-04-01"}
)

// under gives the collection's path in a subscription, a resource group or a resource.
func (c collection) under(scope string) string { return scope + "/providers/" + c.name }

// url takes parameters as pairs of a name and a value.
func (c collection) url(path string, parameters ...string) string {
	query := url.Values{"api-version": {c.version}}
	for i := 0; i < len(parameters); i += 2 {
		query.Set(parameters[i], parameters[i+1])
	}
	return (&url.URL{Path: path}).EscapedPath() + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

// head is what every resource has.
type head struct {
	ID   string            `json:"id"`
	Name string            `json:"name"`
	Tags map[string]string `json:"tags"`
}

// resource has the properties P of its type.
type resource[P any] struct {
	head
	Location   string `json:"location"`
	ManagedBy  string `json:"managedBy"`
	Properties P      `json:"properties"`
	Identity   struct {
		Type     string                     `json:"type"`
		Assigned map[string]json.RawMessage `json:"userAssignedIdentities"`
	} `json:"identity"`
}

// part is an entry of a resource that has a name of its own, such as a rule.
type part[P any] struct {
	Name       string `json:"name"`
	Properties P      `json:"properties"`
}

// named returns the zero properties if there is no such part.
func named[P any](parts []part[P], name string) (properties P) {
	for _, p := range parts {
		if strings.EqualFold(p.Name, name) {
			return p.Properties
		}
	}
	return properties
}

// reference points at another resource, or at a part of one.
type reference struct {
	ID string `json:"id"`
}

// state is a resource's provisioningState or an operation's status.
type state string

const succeeded, failed, canceled, creating, updating, deleting state = "Succeeded", "Failed", "Canceled", "Creating", "Updating", "Deleting"

func (s state) broken() bool { return s == failed || s == canceled }

// busy does not hold for a type that has no state.
func (s state) busy() bool { return s != "" && s != succeeded && !s.broken() }

// provisioning is a part of all properties.
type provisioning struct {
	State state `json:"provisioningState"`
}

func (p provisioning) state() state { return p.State }

// absent does not hold if it is the subscription that is not found, as it is from another tenant.
func absent(err error) bool {
	return sdk.IsNotFound(err) && !strings.Contains(err.Error(), "(SubscriptionNotFound)")
}

// fetch returns nil if there is nothing at the URL.
func fetch[T any](url string) (*T, error) {
	var found T
	if err := arm.JSON("GET", url, nil, &found); absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &found, nil
}

// page reads one page of the list at first. That of a resource group which does not exist is
// empty. A cursor is the query of the link to the next page.
func page[T any](first, cursor string) (items []T, next string, err error) {
	at := first
	if cursor != "" {
		path, _, _ := strings.Cut(first, "?")
		at = path + "?" + strings.ReplaceAll(cursor, " ", "%20")
	}
	items, link, err := sdk.List[T](arm, at, "value", "nextLink")
	if absent(err) {
		return nil, "", nil
	}
	_, next, _ = strings.Cut(link, "?")
	return items, next, err
}

func all[T any](first string) ([]T, error) {
	return sdk.AllPages(func(cursor string) ([]T, string, error) { return page[T](first, cursor) })
}

// locate finds the resource that an ID names or is a part of, if that is of a type which
// the plugin can read.
func locate(id string) (url string, ok bool) {
	const length = 9 // /subscriptions/S/resourceGroups/G/providers/NAMESPACE/TYPE/NAME
	parts := strings.Split(id, "/")
	for _, c := range []collection{virtualNetworks, securityGroups, natGateways, publicIPs, loadBalancers, networkInterfaces, virtualMachines, disks, identities} {
		if len(parts) >= length && strings.EqualFold(parts[3]+"/"+parts[5]+"/"+parts[6]+"/"+parts[7], "resourceGroups/providers/"+c.name) {
			return c.url(strings.Join(parts[:length], "/")), true
		}
	}
	return "", false
}
