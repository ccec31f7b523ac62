package main

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	ccmConfig   = "azure.json"
	ccmProgram  = "cloud-controller-manager"
	nodeManager = "cloud-node-manager"
	system      = "kube-system"
)

var ccmImage = sdk.Image{
	Repository: "mcr.microsoft.com/oss/v2/kubernetes/azure-" + ccmProgram,
	FirstMinor: 33, Tags: []string{"v1.33.16", "v1.34.13", "v1.35.8", "v1.36.4"},
}

// cloudConfig is what the CCM and the storage driver read. On a control plane they use its identity.
func cloudConfig(s site, onControlPlane bool) (abi.Text, error) {
	subnet := strings.Split(s.subnetID(), "/")
	settings := object{
		"subscriptionId": s.Subscription, "resourceGroup": s.groupName(), "location": s.Location,
		"vnetResourceGroup": subnet[4], "vnetName": subnet[8], "subnetName": subnet[10], // validate has seen its shape
		"securityGroupName": path.Base(s.id(securityGroups, s.Name)),
		"vmType":            "standard", "loadBalancerSku": "standard", "useInstanceMetadata": onControlPlane,
		// The nodes have a way out already, which a Service's load balancer must not take over.
		"disableOutboundSNAT": true,
	}
	member := func(name string, part abi.SecretPart) abi.Text {
		return append(sdk.Literal(",\n  \""+name+`": `), sdk.Secret(credential, part, abi.QuoteJSON)...)
	}
	login := member("cloud", abi.PartCloud)
	if onControlPlane {
		settings["useManagedIdentityExtension"], settings["userAssignedIdentityID"] = true, s.identityID()
	} else {
		login = slices.Concat(login, member("tenantId", abi.PartTenantID), member("aadClientId", abi.PartUserID), member("aadClientSecret", abi.PartPassword))
	}
	text, err := json.MarshalIndent(settings, "", "  ")
	return slices.Concat(sdk.Literal(strings.TrimSuffix(string(text), "\n}")), login, sdk.Literal("\n}\n")), err
}

func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	s, image := siteOf(req.Cluster), ccmImage.For(req.Cluster)
	settings, err := cloudConfig(s, s.CCM != abi.PlacementHosted)
	if err != nil {
		return abi.CCMResponse{}, err
	}
	companions := kit.Manifests(nodeManagerObjects(strings.Replace(image, ccmProgram, nodeManager, 1))...)
	return abi.CCMResponse{
		Name:  "azure-" + ccmProgram,
		Image: image,
		Command: []string{
			ccmProgram, "--cloud-provider=azure", "--cloud-config=" + abi.CCMConfigDir + "/" + ccmConfig, "--cluster-name=" + s.unique(),
			"--controllers=*,-cloud-node", "--allocate-node-cidrs=false", "--configure-cloud-routes=false",
		},
		Files:      map[string]abi.Text{ccmConfig: settings},
		Companions: companions,
		Rules:      kit.MayRead("discovery.k8s.io", "endpointslices"),
	}, nil
}

// nodeManagerObjects run what initialises each node in the CCM's place. It asks only the node's metadata service.
func nodeManagerObjects(image string) []object {
	const rbac = "rbac.authorization.k8s.io"
	global, local, labels := object{"name": nodeManager}, object{"name": nodeManager, "namespace": system}, object{"app": nodeManager}
	return []object{
		{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": local},
		{"apiVersion": rbac + "/v1", "kind": "ClusterRole", "metadata": global, "rules": []object{
			{"apiGroups": []string{""}, "resources": []string{"nodes"}, "verbs": []string{"get", "list", "watch", "update", "patch"}},
			{"apiGroups": []string{""}, "resources": []string{"nodes/status"}, "verbs": []string{"patch"}},
		}},
		{
			"apiVersion": rbac + "/v1", "kind": "ClusterRoleBinding", "metadata": global,
			"roleRef":  object{"apiGroup": rbac, "kind": "ClusterRole", "name": nodeManager},
			"subjects": []object{{"kind": "ServiceAccount", "namespace": system, "name": nodeManager}},
		},
		{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": local, "spec": object{
			"selector": object{"matchLabels": labels},
			"template": object{"metadata": object{"labels": labels}, "spec": object{
				"serviceAccountName": nodeManager, "priorityClassName": "system-node-critical", "hostNetwork": true, "dnsPolicy": "Default",
				"tolerations": []object{{"operator": "Exists"}},
				"containers": []object{{
					"name": nodeManager, "image": image, "command": []string{nodeManager, "--node-name=$(NODE_NAME)"},
					"env":             []object{{"name": "NODE_NAME", "valueFrom": object{"fieldRef": object{"fieldPath": "spec.nodeName"}}}},
					"resources":       object{"requests": object{"cpu": "50m", "memory": "50Mi"}},
					"securityContext": object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}},
				}},
			}},
		}},
	}
}
