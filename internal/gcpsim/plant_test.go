//go:build conformance

package gcpsim_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/gcpsim"
)

const (
	inIAM    = gcpsim.IAMPath + "/v1/projects/" + gcpsim.Project
	accounts = inIAM + "/serviceAccounts"
)

func emailOf(c conformance.Cluster) string {
	return "slipway-" + c.ID + "@" + gcpsim.Project + ".iam.gserviceaccount.com"
}

// own returns the paths of the cluster's resources of a kind whose names have a word.
func (p *project) own(c conformance.Cluster, kind, word string) (paths []string) {
	for _, r := range p.Inventory() {
		if r.Owner == c.ID && r.Kind == kind && strings.Contains(r.Name, word) {
			paths = append(paths, r.ID)
		}
	}
	return paths
}

// edit sends, for each of some resources, the body that change makes of it. An empty verb is a patch.
func (p *project) edit(paths []string, verb string, change func(now gcpsim.Object) gcpsim.Object) error {
	for _, at := range paths {
		now, err := p.cloud.Do("GET", at, "")
		if err != nil {
			return err
		}
		method, body := "POST", change(now)
		switch verb {
		case "":
			if method = "PATCH"; now["fingerprint"] != nil {
				body["fingerprint"] = now["fingerprint"]
			}
		case "/setLabels":
			body["labelFingerprint"] = now["labelFingerprint"]
		case "/setTags":
			body["fingerprint"] = now["tags"].(gcpsim.Object)["fingerprint"]
		}
		text, _ := json.Marshal(body) // it came from JSON
		if err := p.do(method, at+verb, "%s", text); err != nil {
			return err
		}
	}
	return nil
}

func (p *project) Plant(what conformance.Planting, c conformance.Cluster) error {
	switch what {
	case conformance.Unrelated:
		return p.plantUnrelated(c.Name)
	case conformance.Leftovers:
		return p.cloud.AddServices(c.ID, c.Name+"-"+c.ID+"-node", p.own(c, "instances", "-general-")[0])
	case conformance.Volumes:
		worker, labels := p.own(c, "instances", "-general-")[0], "slipway-cluster="+c.Name+",slipway-id="+c.ID
		zone, _, _ := strings.Cut(worker, "/instances/")
		return errors.Join(p.cloud.AddDisk(zone+"/disks", "pvc-"+c.ID, labels, worker), p.cloud.AddDisk(region+"disks", "pvc-loose-"+c.ID, labels, ""))
	case conformance.Blocker:
		return p.cloud.AddInstance("stranger", "", p.own(c, "subnetworks", "")[0])
	case conformance.Tag:
		return p.edit(slices.Concat(p.own(c, "instances", ""), p.own(c, "addresses", ""), p.own(c, "forwardingRules", "")), "/setLabels", func(now gcpsim.Object) gcpsim.Object {
			now["labels"].(gcpsim.Object)[conformance.ForeignTag] = "yes"
			return gcpsim.Object{"labels": now["labels"]}
		})
	case conformance.Rule:
		return p.edit(p.own(c, "firewalls", ""), "", func(now gcpsim.Object) gcpsim.Object {
			ranges, _ := now["sourceRanges"].([]any)
			return gcpsim.Object{"sourceRanges": append(ranges, conformance.ForeignRange)}
		})
	}
	return conformance.ErrNoSuchThing
}

// plantUnrelated makes two of everything, named like the cluster's, and the load balancers of a
// cluster that Slipway did not make.
func (p *project) plantUnrelated(cluster string) error {
	var errs []error
	for i, name := range []string{cluster + "-api", cluster + "-cp-abcde"} {
		const zone = "zones/" + gcpsim.Region + "-a/"
		subnetwork, err := p.cloud.AddNetwork(name, fmt.Sprintf("10.%d.0.0/16", i))
		post := func(dir, more string) error {
			return p.do("POST", dir, `{"name": %q %s}`, name, strings.ReplaceAll(more, "NAME", name))
		}
		const network = `, "network": "global/networks/NAME"`
		errs = append(errs, err, p.cloud.AddInstance(name, "", subnetwork),
			post("global/firewalls", network+`, "allowed": [{"IPProtocol": "icmp"}]`),
			post(region+"routers", network),
			post(region+"addresses", ""),
			post(region+"healthChecks", `, "type": "TCP"`),
			post(zone+"networkEndpointGroups", network+`, "networkEndpointType": "GCE_VM_IP", "subnetwork": "`+subnetwork+`"`),
			post(region+"backendServices", `, "loadBalancingScheme": "EXTERNAL", "healthChecks": ["`+region+`healthChecks/NAME"]`),
			post(region+"forwardingRules", `, "backendService": "`+region+`backendServices/NAME"`),
			p.cloud.AddDisk(region+"disks", name, "", ""),
			p.do("POST", accounts, `{"accountId": %q}`, name))
		if i == 0 {
			errs = append(errs, p.cloud.AddServices("0123456789abcdef", name+"-node", zone+"instances/"+name))
		}
	}
	return errors.Join(errs...)
}

func (p *project) Drifts() []conformance.Drift {
	set := func(kind, field string, variant conformance.Variant, collection, word, verb, body string) conformance.Drift {
		return conformance.Drift{Kind: kind, Field: field, Variant: variant, Do: func(c conformance.Cluster) error {
			var parsed gcpsim.Object
			err := json.Unmarshal([]byte(body), &parsed)
			return errors.Join(err, p.edit(p.own(c, collection, word)[:1], verb, func(gcpsim.Object) gcpsim.Object { return parsed }))
		}}
	}
	const relabelled = `{"labels": {"team": "another"}}`
	return []conformance.Drift{
		set("router", "nats", conformance.Private, "routers", "", "", `{"nats": []}`),
		set("firewall", "sourceRanges", "", "firewalls", "-health-", "", `{"sourceRanges": ["35.191.0.0/16"]}`),
		set("firewall", "allowed", "", "firewalls", "-ssh-", "", `{"allowed": [{"IPProtocol": "all"}]}`),
		set("firewall", "sourceTags", "", "firewalls", "-nodes-", "", `{"sourceTags": ["other"]}`),
		set("firewall", "targetTags", "", "firewalls", "-ssh-", "", `{"targetTags": []}`),
		set("firewall", "disabled", "", "firewalls", "-api-", "", `{"disabled": true}`),
		set("address", "labels", "", "addresses", "", "/setLabels", relabelled),
		set("instance_address", "labels", direct, "addresses", "", "/setLabels", relabelled),
		set("forwarding_rule", "labels", "", "forwardingRules", "", "/setLabels", relabelled),
		set("health_check", "httpsHealthCheck", "", "healthChecks", "", "", `{"httpsHealthCheck": {"requestPath": "/livez"}}`),
		set("backend_service", "healthChecks", "", "backendServices", "", "", `{"healthChecks": ["`+region+`healthChecks/prod-api"]}`),
		set("backend_service", "backends", "", "backendServices", "", "", `{"backends": []}`),
		set("instance", "labels", "", "instances", "", "/setLabels", relabelled),
		set("instance", "networkTags", "", "instances", "", "/setTags", `{"items": ["other"]}`),
		set("instance", "running", "", "instances", "", "/stop", `{}`),
		set("instance", "running", "", "instances", "", "/suspend", `{}`),
		set("instance", "machineType", "", "instances", "", "/setMachineType", `{"machineType": "zones/europe-west3-a/machineTypes/e2-standard-4"}`),
		{Kind: "role", Field: "includedPermissions", Variant: full, Do: func(c conformance.Cluster) error {
			return p.do("PATCH", inIAM+"/roles/slipway_"+c.ID+"_disks?updateMask=includedPermissions", `{"includedPermissions": ["compute.instances.get"]}`)
		}},
		{Kind: "service_account", Field: "disabled", Do: func(c conformance.Cluster) error { return p.do("POST", accounts+"/"+emailOf(c)+":disable", "{}") }},
		{Kind: "service_account", Field: "roles", Do: func(c conformance.Cluster) error {
			p.cloud.Grant("roles/compute.viewer", "serviceAccount:"+emailOf(c), false)
			return nil
		}},
		{Kind: "service_account", Field: "ownRoles", Variant: full, Do: func(c conformance.Cluster) error {
			return p.do("POST", accounts+"/"+emailOf(c)+":setIamPolicy", `{"policy": {}}`)
		}},
	}
}
