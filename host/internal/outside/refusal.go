package outside

import (
	"errors"
	"strings"
	"sync/atomic"
)

// Reason says what was refused, in a form that can be the reason of a condition.
type Reason string

// The reasons.
const (
	PluginNotAllowed   Reason = "PluginNotAllowed"
	EndpointNotAllowed Reason = "EndpointNotAllowed"
	FileNotAllowed     Reason = "FileNotAllowed"
	// CredentialNotAllowed is a login that would run a program, or use the controller's own identity.
	CredentialNotAllowed Reason = "CredentialNotAllowed"
	// SettingNotAllowed is a key whose value is the administrator's to choose.
	SettingNotAllowed Reason = "SettingNotAllowed"
)

// Refusal is something that a tenant may not do. Trying again does not help.
type Refusal struct {
	Reason Reason
	// Key is the key of the spec, or of the Secret, that asked for it. It is empty if that is not known.
	Key           string
	Message, Mend string
}

func (r *Refusal) Error() string {
	return strings.TrimPrefix(r.Key+": ", ": ") + r.Message + "; " + r.Mend
}

// Refused reports whether an error holds a [Refusal].
func Refused(err error) bool { return errors.As(err, new(*Refusal)) }

type refusals struct{ first atomic.Pointer[Refusal] }

// Refuse returns a refusal as an error, and notes it for [World.Explain].
func (w World) Refuse(refusal Refusal) error {
	if w.refusals != nil {
		w.refusals.first.CompareAndSwap(nil, &refusal)
	}
	return &refusal
}

// Explain ends a piece of work. If that failed after something was refused, the error that it returns
// holds the [Refusal], even though a library or a plugin on the way kept only its words, or none.
func (w World) Explain(err error) error {
	if w.refusals == nil {
		return err
	}
	refusal := w.refusals.first.Swap(nil)
	if refusal == nil || err == nil || Refused(err) {
		return err
	}
	return explained{err, refusal}
}

type explained struct {
	err     error
	refusal *Refusal
}

func (e explained) Unwrap() []error { return []error{e.err, e.refusal} }

func (e explained) Error() string {
	text := e.err.Error()
	if !strings.Contains(text, e.refusal.Message) {
		text += "\n" + e.refusal.Error()
	}
	return text
}
