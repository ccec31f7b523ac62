package abi

import "encoding/json"

// AddonsRequest asks for what the cloud needs in the cluster besides its CCM.
// The export belongs to [InterfaceCCM], and a module that lacks it offers nothing.
type AddonsRequest struct {
	Cluster Cluster `json:"cluster"`
	// Resources are the tasks that belong to no machine. For a plan any may be
	// missing or have no outputs: write [Unknown] then, in a value and never in a name.
	Resources []Resource `json:"resources,omitempty"`
}

// AddonsResponse is installed in the order of its members, once pods can run.
type AddonsResponse struct {
	Secrets []Secret `json:"secrets,omitempty"`
	// Charts are installed one after another. With [KeyCSIChart] the last is
	// the storage driver, to which the user's csi.version and csi.values apply.
	Charts []Chart `json:"charts,omitempty"`
	// Manifests are Kubernetes objects. Those of a namespaced kind must name
	// their namespace.
	Manifests []json.RawMessage `json:"manifests,omitempty"`
}

// Chart is a release of a Helm chart.
type Chart struct {
	// Name is the release's: a DNS label of at most 53 characters.
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Chart is a name in Repo, or "oci://host/path". It is never a local path.
	Chart string `json:"chart"`
	// Repo is an https URL, and is empty for an OCI chart.
	Repo string `json:"repo,omitempty"`
	// Version is exact, and no range. The host pins the first that it installs.
	Version string `json:"version"`
	// Values is a JSON object. It is shown in plans, so it holds no secret.
	Values json.RawMessage `json:"values,omitempty"`
	// Patches set what the chart has no value for.
	Patches []ChartPatch `json:"patches,omitempty"`
	// Images are those that the release runs and that rendering the chart does not
	// show, such as an operator's. A bundle includes them.
	Images []string `json:"images,omitempty"`
}

// ChartPatch changes the objects of one kind that one of a chart's templates makes.
type ChartPatch struct {
	// Template is a path below the chart's "templates" folder.
	Template string `json:"template"`
	Kind     string `json:"kind"`
	// Merge is a JSON object to lay over each. Objects are merged, and all else is replaced.
	Merge json.RawMessage `json:"merge"`
}

// Secret is a Kubernetes Secret, and the only place where an add-on can be given
// a credential. The host fills that in.
type Secret struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Data      map[string]Text `json:"data"`
}
