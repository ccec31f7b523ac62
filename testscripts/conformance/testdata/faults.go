package main

// This file is laid over plugins/local, and its init runs before that of main.go.
// It adds a CCM, a token, an allowance for lag, a key that it ignores, and the
// key `fault` in [cloud], which switches on a mistake that a plugin's author can make.

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func has(cluster abi.Cluster, fault string) bool {
	return string(cluster.Cloud["fault"]) == `"`+fault+`"`
}

func init() {
	manifest.Config = append(manifest.Config, abi.ConfigKey{Name: "fault", Type: abi.TypeString, Help: "the mistake to make"})
	manifest.ListLagMS = 3500
	manifest.Supports = append(manifest.Supports, abi.KeyNetworkSSHFrom)
	manifest.Permissions.Credentials = []abi.Credential{{Name: "token", Scheme: abi.SchemeBearer, Env: []string{"ACME_TOKEN"}}}
	endpoint := &manifest.Permissions.Endpoints[0]
	endpoint.Credential, endpoint.Service, endpoint.URL = "token", "", "https://api.acme.example"
	spoilNetworks(network)
	spoilMachines(machine)
}

func spoilNetworks(sound sdk.Kind[networkSpec, outputs]) {
	network.Observe = func(cluster abi.Cluster, cursor string) (sdk.Page[networkSpec, outputs], error) {
		page, err := sound.Observe(cluster, cursor)
		for i, item := range page.Items {
			if has(cluster, "trusts-order") && len(item.Spec.Blocked) > 1 {
				page.Items[i].Spec.Blocked = append([]string{item.Spec.Blocked[0]}, cluster.Network.Services...)
			}
		}
		return page, err
	}
	network.Create = func(w sdk.Write[networkSpec, outputs]) (result, error) {
		if !has(w.Cluster, "labels-late") {
			return sound.Create(w)
		}
		for i := 0; ; i++ {
			w.Actual.ID = fmt.Sprint("network-", i)
			if _, err := create(networks, resource{Name: w.Actual.ID, Range: w.Spec.Range}); err == nil {
				return sound.Update(w)
			} else if sdk.Status(err) != 409 {
				return result{}, err
			}
		}
	}
	network.Delete = func(w sdk.Write[networkSpec, outputs]) (string, error) {
		pending, err := sound.Delete(w)
		switch {
		case err != nil && has(w.Cluster, "hides-blocker"):
			err = errors.New("the network is in use")
		case err != nil && has(w.Cluster, "retries"):
			err = &abi.Error{Class: abi.ErrorRetry, Message: err.Error()}
		}
		return pending, err
	}
}

func spoilMachines(sound sdk.Kind[machineSpec, outputs]) {
	machine.Observe = func(cluster abi.Cluster, cursor string) (sdk.Page[machineSpec, outputs], error) {
		page, err := sound.Observe(cluster, cursor)
		if has(cluster, "first-page") {
			page.Next = ""
		}
		for i := range page.Items {
			switch item := &page.Items[i]; {
			case has(cluster, "blind"):
				item.Spec.Running = true
			case has(cluster, "chatty"):
				err = errors.Join(err, api.JSON("GET", machines+"?label=one%3D"+item.ID, nil, nil))
			case has(cluster, "sweeps-by-name") && item.Class == abi.ClassNamesake:
				item.Class, item.ClusterID = abi.ClassLeftover, cluster.ID
			}
		}
		return page, err
	}
	machine.Create = func(w sdk.Write[machineSpec, outputs]) (result, error) {
		switch {
		case has(w.Cluster, "join-token"):
			w.Access.AuthorizedKeys[0] = strings.TrimSpace(w.Access.AuthorizedKeys[0]) + " abcdef.0123456789abcdef"
		case has(w.Cluster, "keeps-key"):
			encoded, _ := json.Marshal([]byte(w.Access.HostKey))
			if err := sdk.WriteFile(w.Name, encoded); err != nil {
				return result{}, err
			}
		}
		made, err := sound.Create(w)
		switch {
		case err != nil && has(w.Cluster, "retries"):
			err = &abi.Error{Class: abi.ErrorRetry, Message: err.Error()}
		case err != nil && has(w.Cluster, "own-words"):
			err = errors.New("the machine was not made; try again")
		case err != nil && has(w.Cluster, "no-mend"):
			cause, _, _ := strings.Cut(err.Error(), ";")
			err = errors.New(cause)
		case err != nil && has(w.Cluster, "gives-up"):
			err = errors.New(err.Error())
		}
		return made, err
	}
	machine.Delete = func(w sdk.Write[machineSpec, outputs]) (string, error) {
		if !has(w.Cluster, "only-disowns") {
			return sound.Delete(w)
		}
		_, err := write("PATCH", machines+"/"+w.Actual.ID, patch{RemoveLabels: ownLabels})
		return "", err
	}
	machine.Update = func(w sdk.Write[machineSpec, outputs]) (result, error) {
		for key := range w.Actual.Spec.Tags {
			if _, ours := w.Spec.Tags[key]; !ours && has(w.Cluster, "replaces-tags") {
				w.Changes = append(w.Changes, abi.FieldChange{Field: "tags", Remove: []json.RawMessage{[]byte(`"` + key + `"`)}})
			}
		}
		return sound.Update(w)
	}
}

// careless lets any type pass.
func careless(req abi.ValidateRequest) []abi.Problem {
	for i := range req.Pools {
		if has(req.Cluster, "any-type") {
			req.Pools[i].Settings.Type = ""
		}
	}
	return validate(req)
}

func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	response := abi.CCMResponse{
		Name: "acme-ccm", Image: "registry.example/acme-ccm:v1.0.0",
		Command: []string{"/ccm", "--cloud-provider=acme", "--cloud-config=" + abi.CCMConfigDir + "/cloud.conf"},
		Files:   map[string]abi.Text{"cloud.conf": {{Literal: req.Cluster.Name}}},
		Env:     map[string]abi.Text{"ACME_TOKEN": {{Secret: &abi.SecretRef{Credential: "token", Part: abi.PartToken}}}},
	}
	if has(req.Cluster, "careless-ccm") {
		response.Image, response.Files = "registry.example/acme-ccm:latest", nil
		response.Command = slices.Delete(response.Command, 1, 2)
	}
	return response, nil
}
