package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// admissionSpec is the rule that lets one public node through a public load
// balancer which api.from has closed. Its description names its task.
type admissionSpec struct {
	Group ref `json:"group"`
	From  ref `json:"from"`
}

const admissionMark = "slipway-task="

var admission = sdk.Kind[admissionSpec, outputs]{
	Name:    "api_rule",
	Uses:    []string{group.Name},
	Fields:  fields[admissionSpec]{{name: "group"}, {name: "from", replace: true}}.describe(),
	Observe: observeAdmissions,
	Create: func(w write[admissionSpec]) (result, error) {
		params := w.Spec.form()
		params["IpPermissions.1.IpRanges.1.Description"] = admissionMark + w.Name
		err := ec2.do("AuthorizeSecurityGroupIngress", params)
		if codeOf(err) == "InvalidPermission.Duplicate" {
			// The address is admitted under another name, and must be under this one.
			if err = w.Spec.revoke(); err == nil {
				err = ec2.do("AuthorizeSecurityGroupIngress", params)
			}
		}
		return result{Outputs: outputs{ID: w.Spec.id()}}, err
	},
	Delete: revokeAdmission,
}

// revokeAdmission spares a rule that a new machine, given the same address, has taken over.
func revokeAdmission(w write[admissionSpec]) (string, error) {
	for cursor, more := "", true; more; more = cursor != "" {
		current, err := observeAdmissions(w.Cluster, cursor)
		if err != nil {
			return "", err
		}
		for _, it := range current.Items {
			if it.ID == w.Actual.ID && it.Name != w.Name {
				return "", nil
			}
		}
		cursor = current.Next
	}
	return "", w.Actual.Spec.revoke()
}

func (a admissionSpec) id() string { return a.Group.Get() + ":" + a.From.Get() }

func (a admissionSpec) form() form { return rulesForm(a.Group.Get(), tcp(sdk.APIPort, a.From)) }

func (a admissionSpec) revoke() error {
	return unlessGone(ec2.do("RevokeSecurityGroupIngress", a.form()))
}

func observeAdmissions(cluster abi.Cluster, cursor string) (p page[admissionSpec], err error) {
	current, next, err := groups.page(ofCluster(cluster), cursor)
	for _, g := range current {
		if !isOurs(cluster, g.Tags) {
			continue
		}
		for _, permission := range g.Ingress {
			for _, r := range permission.Ranges {
				if task, ok := strings.CutPrefix(r.Description, admissionMark); ok && permission.FromPort == sdk.APIPort {
					spec := admissionSpec{sdk.Known(g.ID), sdk.Known(r.Range)}
					p.Items = append(p.Items, named(cluster, task, spec.id(), spec))
				}
			}
		}
	}
	p.Next = next
	return p, err
}
