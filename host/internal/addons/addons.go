// Package addons decides what is to be done about a cluster's charts and
// manifests, and writes the genesis pod's job. It does no I/O.
package addons

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// Groups are installed one after another.
type Groups []Group

// Group is a set of releases that no later one starts without.
type Group struct {
	Name string
	// Lanes run together, and the releases of each one after another.
	Lanes    [][]*Release
	Deadline time.Duration
}

// Release is a helm release as it should be.
type Release struct {
	// Key is what in the cluster file asks for it.
	Key             string
	Namespace, Name string
	Chart           Chart
	// Values have a [spec.Secret] for each secret. Those that [Release.Reveal] has not filled are empty.
	Values spec.Values
	// Objects are set, in the place of Values, for plain manifests.
	Objects []spec.Object
	// Images are those that the file lists for a bundle.
	Images  []string
	Timeout time.Duration
	NoWait  bool
	// Reason, if set, is what the plan says of it.
	Reason string

	adopt  bool
	digest string
}

// Chart is an archive, and what its Chart.yaml says.
type Chart struct {
	Name, Version string
	Archive       []byte
	// NoSchema is [genesis.Release.NoSchema].
	NoSchema bool
}

// ID is "namespace/name".
func (r *Release) ID() string { return r.Namespace + "/" + r.Name }

// Releases yields every release, with the name of its group, in order.
func (groups Groups) Releases() iter.Seq2[string, *Release] {
	return func(yield func(string, *Release) bool) {
		for _, group := range groups {
			for _, lane := range group.Lanes {
				for _, release := range lane {
					if !yield(group.Name, release) {
						return
					}
				}
			}
		}
	}
}

// Has reports whether a group has the release with that ID.
func (groups Groups) Has(id string) bool {
	for _, release := range groups.Releases() {
		if release.ID() == id {
			return true
		}
	}
	return false
}

// Reveal gives each secret among the values its text.
func (r *Release) Reveal(reveal func(spec.Secret) string) {
	r.Values = r.Values.Fill(func(secret spec.Secret) any {
		secret.Text = reveal(secret)
		return secret
	})
}

// tree is the values or the objects, as the plan shows them.
func (r *Release) tree() spec.Values {
	if r.Objects == nil {
		return r.Values
	}
	tree := spec.Values{}
	for _, object := range r.Objects {
		tree[object.String()] = map[string]any(object)
	}
	return tree
}

// ValuesFile is what helm is given.
func (r *Release) ValuesFile() []byte {
	values := r.tree().Fill(func(secret spec.Secret) any { return secret.Text })
	if r.Objects != nil {
		for name, object := range values {
			values[name] = string(encode(object))
		}
	}
	return encode(values)
}

// inputsPrefix starts the description of a revision that Slipway made.
const inputsPrefix = "Slipway: chart "

// inputs is [genesis.Release.Inputs]. It covers the secrets, so it is kept only beside them, in the release.
func (r *Release) inputs() string {
	return inputsPrefix + digest(r.Chart.Archive) + ", values " + digest(r.ValuesFile())
}

// chartIn returns the chart's digest from a description that [Release.inputs] wrote.
func chartIn(description string) (sum string, ours bool) {
	rest, ours := strings.CutPrefix(description, inputsPrefix)
	sum, _, _ = strings.Cut(rest, ",")
	return sum, ours
}

// Digest is [state.Release.Digest]. It is kept in the open, so what it has of secrets is slow to guess.
func (r *Release) Digest(owner string) string {
	if r.digest != "" {
		return r.digest
	}
	public, hidden := map[string]string{}, map[string]string{}
	for path, value := range r.leaves() {
		if value.hidden {
			hidden[path] = string(value.json)
		} else {
			public[path] = string(value.json)
		}
	}
	var fingerprint state.Fingerprint
	if len(hidden) > 0 {
		fingerprint = state.FingerprintOf(owner, "release "+r.ID(), string(encode(hidden)))
	}
	r.digest = digest(encode([]any{public, fingerprint, digest(r.Chart.Archive)}))
	return r.digest
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// encode writes JSON that a reader of YAML takes for the same value. Such a
// reader refuses some characters that JSON lets stand, and folds others.
func encode(value any) (out []byte) {
	data, _ := json.Marshal(value) // the file's reader lets nothing else in
	for _, r := range string(data) {
		if unicode.IsPrint(r) || r > 0xffff {
			out = utf8.AppendRune(out, r)
		} else {
			out = fmt.Appendf(out, `\u%04x`, r)
		}
	}
	return out
}
