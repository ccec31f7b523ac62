package lifecycle

import (
	"slices"

	"github.com/slipway/slipway/abi"
)

// RotationPhase is a part of a rotation of the certificate authorities. Parties that
// are at most one phase apart trust each other.
type RotationPhase string

// The phases, in order.
const (
	TrustNew    RotationPhase = "trust"    // both are trusted, and the old one signs
	SignWithNew RotationPhase = "sign"     // both are trusted, and the new one signs
	DistrustOld RotationPhase = "distrust" // only the new one is left
)

// Rotation is how far a rotation has come. Its zero value has not begun.
type Rotation struct {
	Phase RotationPhase `json:"phase"`
	// Machines are known to run with the keys of this phase.
	Machines []string `json:"machines,omitempty"`
	// Published says that the clients that are no machines have them too.
	Published bool `json:"published,omitempty"`
}

// RotationStep is one thing to do. Its zero value ends the rotation.
type RotationStep struct {
	// Enter is the phase to begin.
	Enter RotationPhase
	// Machines are to be given the keys, and may be so at the same time.
	Machines []string
	// Publish gives them to the pods and to a hosted CCM.
	Publish bool
}

// Next returns the next step, given the machines that have joined.
//
// Control planes go one at a time, for etcd's sake. They go first because they sign
// kubelets' certificates, and tell pods whom to trust.
func (r Rotation) Next(machines []Machine) RotationStep {
	if r.Phase == "" {
		return RotationStep{Enter: TrustNew}
	}
	var workers []string
	for _, m := range machines {
		switch {
		case slices.Contains(r.Machines, m.Name):
		case m.Role == abi.RoleControlPlane:
			return RotationStep{Machines: []string{m.Name}}
		default:
			workers = append(workers, m.Name)
		}
	}
	switch {
	case len(workers) > 0:
		return RotationStep{Machines: workers}
	case !r.Published:
		return RotationStep{Publish: true}
	case r.Phase == TrustNew:
		return RotationStep{Enter: SignWithNew}
	case r.Phase == SignWithNew:
		return RotationStep{Enter: DistrustOld}
	}
	return RotationStep{}
}

// After returns the record to keep once the step is done.
func (r Rotation) After(step RotationStep) Rotation {
	if step.Enter != "" {
		return Rotation{Phase: step.Enter}
	}
	return Rotation{Phase: r.Phase, Machines: slices.Concat(r.Machines, step.Machines), Published: r.Published || step.Publish}
}

// Ends reports whether all that is left is to forget the rotation.
func (s RotationStep) Ends() bool { return s.Enter == "" && len(s.Machines) == 0 && !s.Publish }
