// Package state stores the little that the cloud cannot tell us about a
// cluster: its identity, roster, pins and keys.
package state

import (
	"crypto/rand"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/pki"
)

// Format is the version of the stored form. State of a later one is refused.
const Format = 1

// IDLength is the length of a cluster's ID.
const IDLength = 12

// State is one cluster's record.
type State struct {
	Format int `json:"format"`
	// Provider is the name in the plugin's manifest.
	Provider string `json:"provider"`
	// Source is the provider as the cluster file last had it, unless that was a built-in one.
	Source string `json:"source,omitempty"`
	// Account is the cloud's name for the account that holds the cluster, if it has one.
	Account string `json:"account,omitempty"`
	// File is the base name of the cluster file, by which a rename is noticed.
	File string `json:"file"`
	// Cluster is the spec last applied, with the ID and the plugin's pins.
	Cluster       abi.Cluster `json:"cluster"`
	ImageRegistry string      `json:"image_registry,omitempty"`
	// Pools are those last applied.
	Pools []Pool       `json:"pools,omitempty"`
	Setup ClusterSetup `json:"setup,omitzero"`
	Pins  Pins         `json:"pins"`
	// Endpoint is where the API server was last found.
	Endpoint abi.EndpointResponse `json:"endpoint,omitzero"`
	// Initialised says that etcd has been started. From then on Slipway never
	// starts a new one.
	Initialised bool `json:"initialised"`
	// Started is when the control plane was started, or last restored.
	Started time.Time `json:"started,omitzero"`
	// Restore is set while a restore is unfinished, and Rotation while a rotation is.
	Restore  *Restore  `json:"restore,omitempty"`
	Rotation *Rotation `json:"rotation,omitempty"`
	// Requests are unfinished. Giving one again goes on with it, and does not start over.
	Requests []Request `json:"requests,omitempty"`
	// Destroying says that a destroy has begun, which explains an empty cloud.
	Destroying bool    `json:"destroying,omitempty"`
	Roster     Roster  `json:"roster"`
	Journal    Journal `json:"journal,omitzero"`
	// Components are what Slipway has applied to Kubernetes, by name.
	Components map[string]Component `json:"components,omitempty"`
	Addons     Addons               `json:"addons,omitzero"`
	// Owned lists Slipway's own entries in shared sets.
	Owned Owned `json:"owned,omitempty"`
	// Moves counts the times that the state has changed stores.
	Moves int `json:"moves,omitempty"`
	// Recipients are the age public keys that Sealed is encrypted to.
	Recipients []string `json:"recipients"`
	Sealed     []byte   `json:"secrets"`

	// Secrets is nil until [State.Unseal].
	Secrets *Secrets `json:"-"`
	// kept holds what [State.Keep] was given.
	kept Texts
}

// Owned maps "kind/name", and then a field, to entries of a shared set.
type Owned map[string]map[string][]json.RawMessage

// Pins are the host's own choices, kept so that a new release changes nothing.
type Pins struct {
	// Cloud holds the defaults of the [cloud] keys.
	Cloud abi.Values `json:"cloud,omitempty"`
	// Versions maps each program that is not part of Kubernetes to its version.
	Versions map[string]string `json:"versions,omitempty"`
	// Checksums maps "program/version/architecture" to the download's SHA-256.
	Checksums map[string]string `json:"checksums,omitempty"`
}

// Secrets is the part of the state that is stored encrypted.
type Secrets struct {
	PKI *pki.PKI `json:"pki"`
	// SSH is the key with which Slipway logs in to machines.
	SSH pki.Key `json:"ssh"`
	// CCM is the client certificate of a hosted CCM.
	CCM pki.Key `json:"ccm,omitzero"`
	// HostKeys holds a machine's private host keys until it has the final one.
	HostKeys map[string]HostKeys `json:"host_keys,omitempty"`
	// Texts is brought up to date by each save. Read it through [State.Texts].
	Texts Texts `json:"texts,omitempty"`
	// Recipients is a copy of [State.Recipients] that only the holder of a key can change.
	Recipients []string `json:"recipients,omitempty"`
}

// HostKeys are the private halves of [Machine.FirstHostKey] and [Machine.HostKey].
type HostKeys struct {
	First string `json:"first"`
	Final string `json:"final"`
}

// NewID returns a random cluster ID.
func NewID() string {
	return strings.ToLower(rand.Text()[:IDLength])
}

// SameValue reports whether a stored JSON value equals another, however each is
// laid out.
func SameValue(a, b json.RawMessage) bool {
	var x, y any
	if json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil {
		return len(a) == 0 && len(b) == 0
	}
	return reflect.DeepEqual(x, y)
}
