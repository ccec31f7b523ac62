package fleet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
)

// The reasons of conditions and events, besides those of a [tenant.Refusal].
const (
	reasonReady       = "Ready"
	reasonInfraReady  = "InfraReady"
	reasonPaused      = "Paused"
	reasonPending     = "Pending"
	reasonApplying    = "Applying"
	reasonRepairing   = "RepairingDrift"
	reasonApplied     = "Applied"
	reasonInterrupted = "Interrupted"
	reasonNotice      = "Notice"

	reasonFailed      = "Failed"
	reasonPlanFailed  = "PlanFailed"
	reasonApplyFailed = "ApplyFailed"
	reasonOverdue     = "DeadlineExceeded"
	reasonLocked      = "Locked"

	reasonInvalid      = "InvalidSpec"
	reasonNamespace    = "NamespaceNotAllowed"
	reasonOthersSecret = "SecretNotAllowed"
	reasonNoSecret     = "SecretNotFound"
	reasonNoKey        = "KeyMissing"
	reasonNoState      = "StateMissing"
	reasonMoved        = "StateMoved"

	reasonHealthy     = "Healthy"
	reasonUnhealthy   = "Unhealthy"
	reasonUnreachable = "Unreachable"
	reasonHealing     = "Healing"
	reasonHealed      = "Healed"

	reasonIssued           = "KubeconfigIssued"
	reasonKubeconfigFailed = "KubeconfigFailed"
	reasonNameTaken        = "SecretNameTaken"

	reasonBackedUp     = "BackedUp"
	reasonNotStarted   = "NotStarted"
	reasonBackupFailed = "BackupFailed"

	reasonProtected     = "Protected"
	reasonDestroying    = "Destroying"
	reasonDestroyByID   = "DestroyingByID"
	reasonDestroyed     = "Destroyed"
	reasonDestroyFailed = "DestroyFailed"
)

// failure is an error as a condition has it.
type failure struct {
	reason, message string
	// lasting says that trying again does not help, until someone has changed something.
	lasting bool
}

func (f *failure) Error() string { return f.message }

func refuse(reason, format string, args ...any) error {
	return &failure{reason: reason, message: fmt.Sprintf(format, args...), lasting: true}
}

// explain gives an error the reason that says most, which may be the one given.
func explain(reason string, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{reason: reason, message: err.Error()}
	if problems := host.ProblemsOf(err); problems != nil {
		f.reason, f.message, f.lasting = reasonInvalid, describeProblems(problems), true
	}
	if refusal, ok := errors.AsType[*tenant.Refusal](err); ok {
		f.reason, f.lasting = string(refusal.Reason), true
	} else if locked, ok := errors.AsType[*state.LockedError](err); ok {
		f.reason, f.lasting = reasonLocked, true
		f.message = "the state is locked by " + locked.Holder + "; the controller goes on when that has ended, or its lock has lapsed"
	} else if moved, ok := errors.AsType[*state.MovedError](err); ok && !moved.Arriving {
		f.reason, f.lasting = reasonMoved, true
		f.message = "the state has moved to " + moved.To + ", so nothing is made or destroyed; finish `slipway fleet release`, or bring the state back with `slipway fleet adopt`"
	} else if ok {
		f.reason, f.lasting = reasonMoved, true
	}
	return f
}

// describeProblems leaves out their lines, which are those of a text that the user never saw.
func describeProblems(problems []host.Problem) string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, strings.TrimSuffix("spec."+p.Key, ".")+": "+strings.TrimSuffix(p.Message+"; "+p.Mend, "; "))
	}
	return strings.Join(lines, "\n")
}
