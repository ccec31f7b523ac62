// Package genesis is the node's side of the add-ons: a static pod that runs helm
// until a [Job] is done. The agent links it, so it imports little.
package genesis

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

// Places on a node. The pod has each at the same path.
const (
	Dir          = "/var/lib/slipway/genesis"
	ManifestDir  = "/etc/kubernetes/manifests"
	ManifestPath = ManifestDir + "/slipway-genesis.json"
	LogPath      = "/var/log/slipway-genesis.log"
	// ScratchDir is in the pod's memory.
	ScratchDir = "/scratch"

	orderPath  = Dir + "/order.json"
	statusPath = Dir + "/status.json"
	lockPath   = Dir + "/lock"
)

// OwnerLabel is the label of a release that holds the ID of the cluster whose file it is from.
const OwnerLabel = "slipway/cluster"

// Order is all that the pod is given. It is the one file on the node that holds its secrets.
type Order struct {
	Job Job `json:"job"`
	// Pod is the manifest, and Helm the program's path in it.
	Pod    []byte `json:"pod"`
	Helm   string `json:"helm"`
	Access Access `json:"access"`
	// Env holds more variables for helm, as NAME=value.
	Env []string `json:"env,omitempty"`
	// Secrets are kept out of the log.
	Secrets []string `json:"secrets,omitempty"`
	// Roots are the authorities that the node trusts. [Node.Start] fills them in.
	Roots []byte `json:"roots,omitempty"`
}

// Job is the add-ons as they should be.
type Job struct {
	// Owner is the value of [OwnerLabel].
	Owner  string  `json:"owner"`
	Groups []Group `json:"groups"`
	// Pause is the time between two attempts at a release.
	Pause time.Duration `json:"pause"`
}

func (j Job) digest() string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(j) // it is plain data
	return hex.EncodeToString(sum.Sum(nil))
}

// Group starts once the one before it is in.
type Group struct {
	Name string `json:"name"`
	// Lanes run together, and the releases of each one after another.
	Lanes [][]Release `json:"lanes"`
	// Deadline counts from the group's start.
	Deadline time.Duration `json:"deadline"`
}

// Release is a helm release to have or, with no chart, to remove.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     []byte `json:"chart,omitempty"`
	Values    []byte `json:"values,omitempty"`
	// Inputs sums up the chart and the values. It becomes the revision's description,
	// which, unlike a label, a later revision by someone else does not inherit.
	Inputs string `json:"inputs,omitempty"`
	// Timeout bounds the wait for its objects, in one attempt.
	Timeout time.Duration `json:"timeout"`
	// NoWait takes its objects for ready once they exist.
	NoWait bool `json:"no_wait,omitempty"`
	// Adopt takes over objects that exist already.
	Adopt bool `json:"adopt,omitempty"`
	// NoSchema leaves the values unchecked against the chart's schema.
	NoSchema bool `json:"no_schema,omitempty"`
}

// ID is "namespace/name".
func (r Release) ID() string { return r.Namespace + "/" + r.Name }

// Status is how far a job has come. It holds no secret.
type Status struct {
	// Job is a digest.
	Job string `json:"job"`
	// Begun holds when each group began, so a pod that restarts keeps to its deadline.
	Begun []time.Time `json:"begun,omitempty"`
	// Releases are those that needed work, in the order in which it began.
	Releases []Outcome `json:"releases,omitempty"`
	Ended    bool      `json:"ended,omitempty"`
	// Error is a failure that is no release's.
	Error string `json:"error,omitempty"`
}

// Verb is what is done to a release.
type Verb string

// The verbs.
const (
	Install Verb = "install"
	Upgrade Verb = "upgrade"
	Remove  Verb = "remove"
)

// Outcome is the work on one release. It goes on until Done or Failed is set.
type Outcome struct {
	Release string `json:"release"`
	Group   string `json:"group"`
	Verb    Verb   `json:"verb"`
	// Failures counts the attempts that failed, and Log is the end of the last one's.
	Failures int           `json:"failures,omitempty"`
	Log      []string      `json:"log,omitempty"`
	Done     bool          `json:"done,omitempty"`
	Failed   bool          `json:"failed,omitempty"`
	Elapsed  time.Duration `json:"elapsed,omitempty"`
}

// Cause is the line of the log that says most.
func (o Outcome) Cause() string {
	cause := ""
	for _, line := range o.Log {
		if !strings.HasPrefix(cause, "Error: ") || strings.HasPrefix(line, "Error: ") {
			cause = line
		}
	}
	return strings.TrimPrefix(cause, "Error: ")
}

// Clashes reports whether a log says that an object is someone else's, which no waiting mends.
func Clashes(log []string) bool {
	return strings.Contains(strings.Join(log, "\n"), "invalid ownership metadata")
}
