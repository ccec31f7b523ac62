package capability

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var (
	// azureClosed are providers and types of resource that hold secrets, or that carry other requests.
	azureClosed = []string{
		"batch", "deployments", "deploymentScripts", "deploymentStacks", "runCommands",
		"Microsoft.Web", "Microsoft.Automation", "Microsoft.Logic", "Microsoft.SerialConsole", "Microsoft.HybridConnectivity",
		"connections", "sharedKey", "authorizations", "expressRoute*", "vpn*", "p2sVpn*", "virtualNetworkGateways",
	}
	// azureReadOnly are those that, if written, let another in or run a command on a machine.
	azureReadOnly = []string{"federatedIdentityCredentials", "extensions", "accessPolicies", "registrationAssignments"}
	// azureQueries and azureActions are all that a POST may do. Nearly every key, token and signed URL comes from one
	// (listKeys, beginGetAccess, runCommand), under more names than a list could hold.
	azureQueries = []string{"checkNameAvailability", "effectiveRouteTable", "effectiveNetworkSecurityGroups"}
	azureActions = []string{"start", "restart", "powerOff", "deallocate", "redeploy", "reapply", "attachDetachDataDisks", "register"}
)

func screenAzure(r *request, path []string) error {
	for name := range r.header {
		if strings.HasPrefix(name, "X-Ms-Authorization") {
			return fmt.Errorf("only the host may set the header %s", name)
		}
	}
	if path[len(path)-1] == "" {
		path = path[:len(path)-1]
	}
	for i, segment := range path {
		if strings.ContainsAny(segment, ";?#") || strings.Trim(segment, " ") != segment {
			return fmt.Errorf("the path's segment %q could lead elsewhere", segment)
		}
		// Types and names take turns, and the name after "providers" is no user's choice.
		if i%2 == 1 && !strings.EqualFold(path[i-1], "providers") {
			continue
		}
		if listed(azureClosed, segment) || !isRead(r.method) && listed(azureReadOnly, segment) {
			return errMints
		}
	}
	if r.method == http.MethodPost && (len(path) == 0 || !listed(azureActions, path[len(path)-1]) && azureWrites(path)) {
		return errMints
	}
	for name, values := range r.url.Query() {
		if strings.Contains(strings.ToLower(name), "expand") && strings.Contains(strings.ToLower(strings.Join(values, ",")), "userdata") {
			return errors.New("a machine's user data could reveal a credential")
		}
	}
	return nil
}

func azureWrites(path []string) bool {
	return !listed(azureQueries, path[len(path)-1]) && !slices.EqualFunc(path, []string{"providers", "Microsoft.ResourceGraph", "resources"}, strings.EqualFold)
}

// reviewAzure tells a lock on one resource, which is a 429 too, from a budget that is used up.
func reviewAzure(_ *request, got *reply, body []byte) ([]byte, error) {
	type cause struct{ Code string }
	var reply struct {
		Error struct {
			cause
			Details []cause
		}
	}
	if got.throttled && json.Unmarshal(body, &reply) == nil &&
		slices.Contains(append(reply.Error.Details, reply.Error.cause), cause{"RetryableErrorDueToAnotherOperation"}) {
		got.throttled, got.locked = false, true
	}
	return body, nil
}
