// Package tenant describes a cluster that a controller runs for someone else, and what its administrator allows.
package tenant

import (
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/state"
)

// Tenant is all that such a cluster is given. Nothing in it may change while the cluster is open.
type Tenant struct {
	// Name stands for the file's name in problems.
	Name string
	// TOML is the cluster file.
	TOML []byte
	// Secret has the cluster's only variables and its only files.
	Secret map[string][]byte
	// Lend, if set, is asked for each key that Secret lacks, perhaps concurrently. A controller has none.
	Lend  outside.Secret
	Store state.Store
	// Key is the age key. If it is empty, that is the Secret's SLIPWAY_KEY. None is ever made.
	Key    string
	Policy Policy
	// Plugins is shared by all the tenants of a process.
	Plugins *Plugins
	// OnRequest, if set, is called for each request that the plugin sends to its cloud, perhaps concurrently.
	OnRequest func()
	// Bundle is the folder of the administrator's bundle, if there is one.
	Bundle string

	// Management is the cluster in which a hosted CCM runs, Namespace the only one that it may
	// use there, and AgentImage the default of ccm.hosted.agent_image.
	Management            *rest.Config
	Namespace, AgentImage string
}

// Opener is the function of package host that opens a tenant's cluster. Its type cannot be
// written here, since host imports this package: call it through package opening.
var Opener any

// World returns what the tenant may see.
func (t *Tenant) World() (outside.World, error) {
	rules, err := t.Policy.rules()
	return outside.Confined(func(key string, file bool) ([]byte, bool) {
		if data, ok := t.Secret[key]; ok || t.Lend == nil {
			return data, ok
		}
		return t.Lend(key, file)
	}, rules), err
}

// Refusal is in the error of a call that failed because the tenant may not do something. It is found with
// errors.AsType[*Refusal]. The error's own text has all the problems of the spec, of which this is the first refusal.
type Refusal = outside.Refusal
