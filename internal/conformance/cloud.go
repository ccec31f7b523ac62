// Package conformance is the one suite that every plugin goes through. It runs
// the built CLI against a simulated cloud, with faults injected between the two,
// and judges by what the simulator holds afterwards. It knows no cloud: an
// adapter describes one with a [Provider]. For `slipway plugin test`, an [Account]
// runs the same scenarios against a cloud that it can see only from outside.
package conformance

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Provider is a plugin and the way to simulate its cloud.
type Provider struct {
	// Name is the cluster file's `provider`: the name of a built-in plugin.
	Name string
	// New returns an account in which no cluster exists. It is called for every
	// case, from many goroutines, so it should be cheap.
	New func(Options) (Cloud, error)
	// Credentials are the variables with which the CLI gets into any such
	// account. Each value is a canary, so make it long and distinctive. The
	// cloud refuses other values.
	Credentials map[string]string
	// CredentialFiles has those of Credentials that the CLI wants as the path of a
	// file. Each function makes the file's content from the value, which may be a
	// mistyped one, and from [Options.URL].
	CredentialFiles map[string]func(value, url string) string
	// Variants are those that [Cloud.File] knows beside [Default].
	Variants []Variant
	// FormerPool is the TOML of a pool whose machines differ from the default's
	// in all that they can: type, architecture, image, disk and zone.
	FormerPool string
	// UserDataLimit is the most bytes of decoded user data that the cloud takes.
	UserDataLimit int
	// RequestsPerMachine, unless zero, replaces the ceiling of 6 for an apply and a
	// destroy. It is for a cloud that polls and tags only one thing at a time.
	RequestsPerMachine int
	// NoLeftovers says that the cloud's CCM makes nothing, so that a sweep meets only volumes.
	NoLeftovers bool
	// Inapplicable gives, by name, the reason for each scenario that cannot
	// apply to this cloud.
	Inapplicable map[string]string
}

// Options say how a simulated cloud behaves.
type Options struct {
	// URL is where it will be served, as in "http://127.0.0.1:4711".
	URL string
	// PageSize, unless zero, is the most items in a page of any list. Where it
	// is set, the suite plants [Unrelated] before anything else.
	PageSize int
	// Shuffle reorders every list whose order the cloud does not promise, those
	// inside a resource too. Paging must still show each item once.
	Shuffle bool
	// Lag is how long a new resource stays out of lists.
	Lag time.Duration
}

// Variant names a shape of cluster. An adapter may add its own, such as one with
// every option set. Each variant goes through the whole lifecycle.
type Variant string

// The variants that scenarios ask for by name.
const (
	Default Variant = "default" // the least that a file can say
	Private Variant = "private" // private nodes behind a bastion
	Shared  Variant = "shared"  // on a network that exists already
)

// Cloud is one simulated account. All its methods may be called at once.
type Cloud interface {
	// ServeHTTP is the cloud's API. A write has landed when it returns.
	http.Handler
	// IsWrite tells a write from a read. The request's body has been read.
	IsWrite(r *http.Request, body []byte) bool
	// Throttle answers as the cloud does when its rate limit is used up.
	Throttle(w http.ResponseWriter, r *http.Request, body []byte)

	// Env returns the variables, other than credentials, that lead the CLI to
	// [Options.URL] and nowhere else.
	Env() map[string]string
	// File returns the TOML that is particular to the cloud and the variant. The
	// suite merges in name, provider, tags and the counts of [control_plane] and
	// [workers.general]. For [Shared] the first call makes the user's network,
	// and later calls name the same one.
	File(Variant) (string, error)

	// Inventory lists all that exists, free of lag and without the plugin's
	// help. What has been deleted is left out, even if the API still shows it.
	Inventory() []Resource
	// UserData returns that of each machine, decoded. A cloud that takes SSH keys
	// as fields returns those.
	UserData() []string
	// Violations lists the requests and replies so far that the cloud's API
	// description does not allow. Any fails the scenario.
	Violations() []string
	// ReadBack reads a finished cluster from url with the cloud's own client,
	// and says what is wrong with it.
	ReadBack(ctx context.Context, url string, cluster Cluster) error

	// SetQuota limits how many machines exist at once, and zero lifts the limit.
	// It returns words that the body of the cloud's refusal has.
	SetQuota(machines int) (message string)
	// Withdraw takes the type and the image of [Provider.FormerPool] off offer.
	// Machines that have them go on running.
	Withdraw()
	// Plant adds to the cloud behind Slipway's back. The suite learns what was
	// added from the inventory.
	Plant(Planting, Cluster) error
	// Drifts has an entry for each field that the manifest compares. It returns
	// the same list for every account, and is also called on an empty one.
	Drifts() []Drift
}

// Issuer is a [Cloud] that the CLI logs in to. A login is no write.
type Issuer interface {
	// Issued returns every token that a login has been given. They are canaries too.
	Issued() []string
}

// Cluster is one that the suite has applied.
type Cluster struct {
	Name, ID               string
	Variant                Variant
	ControlPlanes, Workers int
	Tags                   map[string]string
}

// Resource is something that exists in the cloud, whoever made it.
type Resource struct {
	// Kind is the cloud's word for it, and ID is unique within the kind.
	Kind, ID string
	// Name may be empty.
	Name string
	// Owner is the cluster ID that it is marked with, if any.
	Owner string
	// Holder is the "Kind/ID" of a container that must stay as long as it does, if any.
	Holder string
	// Content is all its settings, tags and rules, as JSON for instance. It
	// changes when someone changes the resource, and never with time alone.
	Content string
}

// Planting is something that [Cloud.Plant] adds.
type Planting string

// The plantings.
const (
	// Leftovers are what the cluster's CCM makes for a LoadBalancer Service,
	// marked and attached as the real one does it.
	Leftovers Planting = "leftovers"
	// Volumes are what its CSI driver makes, attached to one of its machines.
	Volumes Planting = "volumes"
	// Blocker is a stranger's machine in the cluster's own network, with nothing
	// else that is new.
	Blocker Planting = "blocker"
	// Unrelated is at least two resources of every kind that the plugin lists,
	// which belong to no cluster. The cluster does not exist yet and has only a
	// name, which some of them should bear.
	Unrelated Planting = "unrelated"
	// Tag puts the tag [ForeignTag] on each resource of the cluster that takes tags.
	Tag Planting = "tag"
	// Rule adds a rule that admits [ForeignRange] to the cluster's firewalls.
	Rule Planting = "rule"
)

// What [Tag] and [Rule] plant. The suite looks for them in [Resource.Content].
const (
	ForeignTag   = "foreign-tag"
	ForeignRange = "198.51.100.77/32"
)

// ErrNoSuchThing is the answer of [Cloud.Plant] in a cloud that has nothing of
// the sort. It fails the scenarios that are about that planting, unless they
// are declared inapplicable.
var ErrNoSuchThing = errors.New("the cloud has no such thing")

// Drift is a change to one field of a resource, behind Slipway's back. A plan
// must show it, and if the field can be updated, apply must repair it.
type Drift struct {
	// Kind and Field are as in the manifest. A field may have several drifts.
	Kind, Field string
	// Variant is one that has the resource. Empty means [Default].
	Variant Variant
	// Do makes the change. The cluster has one control plane, one worker and tags,
	// and stands among [Unrelated] resources.
	Do func(Cluster) error
	// Impossible stands in place of Do, and says why the field cannot drift.
	Impossible string
}
