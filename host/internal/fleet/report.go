package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/record"

	"github.com/slipway/slipway/host/internal/fleet/api"
)

const (
	longestMessage = 2000
	longestEvent   = 1000
	mostWarnings   = 10
)

// report is all that a pass tells the user: the status, and events. It is safe for concurrent use.
type report struct {
	cluster  *api.Cluster
	client   dynamic.ResourceInterface
	recorder record.EventRecorder
	log      *slog.Logger

	// saving keeps writes in order, and guards saved.
	saving sync.Mutex
	saved  []byte

	mu     sync.Mutex
	status api.Status
	// warnings replace those of the status when the pass ends.
	warnings []string
	progress *progress
}

func newReport(p *pass) *report {
	r := &report{cluster: p.cluster, client: p.clusters.Namespace(p.name.Namespace), recorder: p.recorder, log: p.log, status: p.cluster.Status}
	r.saved, _ = json.Marshal(r.status) // it has just been decoded
	r.status.Conditions, r.status.ObservedGeneration = slices.Clone(r.status.Conditions), p.cluster.Generation
	return r
}

func (r *report) change(change func(*api.Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *report) current() (now api.Status) {
	r.change(func(status *api.Status) {
		now = *status
		now.Conditions = slices.Clone(status.Conditions)
	})
	return now
}

// condition is zero if there is none of that type.
func (r *report) condition(kind string) metav1.Condition { return conditionOf(r.current(), kind) }

func conditionOf(status api.Status, kind string) metav1.Condition {
	if found := meta.FindStatusCondition(status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// set reports whether that is news.
func (r *report) set(kind string, status metav1.ConditionStatus, reason, message string) (changed bool) {
	r.change(func(s *api.Status) {
		changed = meta.SetStatusCondition(&s.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: reason, Message: tidy(message, longestMessage), ObservedGeneration: r.cluster.Generation,
		})
	})
	return changed
}

func (r *report) remove(kind string) {
	r.change(func(s *api.Status) { meta.RemoveStatusCondition(&s.Conditions, kind) })
}

func (r *report) addWarnings(warnings ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, warning := range warnings {
		if warning = tidy(warning, longestEvent); len(r.warnings) < mostWarnings && !slices.Contains(r.warnings, warning) {
			r.warnings = append(r.warnings, warning)
		}
	}
}

// finish saves the status as the pass leaves it. One that was cut short may have missed warnings, and keeps the old ones.
func (r *report) finish(ctx context.Context, complete bool) error {
	if r.unfollow(); complete {
		r.change(func(s *api.Status) { s.Warnings = r.warnings })
	}
	return r.save(ctx)
}

// save sends nothing if nothing has changed.
func (r *report) save(ctx context.Context) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	ready := sumUp(r.current(), r.cluster)
	r.set(api.Ready, ready.Status, ready.Reason, ready.Message)
	status, err := json.Marshal(r.current())
	if err != nil || bytes.Equal(status, r.saved) {
		return err
	}
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"test", "/metadata/uid", r.cluster.UID}, {"add", "/status", json.RawMessage(status)}})
	if err == nil {
		_, err = r.client.Patch(ctx, r.cluster.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	}
	if err != nil {
		return fmt.Errorf("saving the status: %w", err)
	}
	r.saved = status
	return nil
}

// sumUp returns the condition Ready, which has the words of the first other that is amiss.
func sumUp(status api.Status, cluster *api.Cluster) metav1.Condition {
	deleting := conditionOf(status, api.Deleting)
	if paused := conditionOf(status, api.Paused); paused.Type != "" {
		paused.Status = metav1.ConditionUnknown
		return paused
	}
	synced := conditionOf(status, api.Synced)
	if deleting.Type != "" && deleting.Reason != reasonProtected && deleting.ObservedGeneration == cluster.Generation {
		deleting.Status = metav1.ConditionFalse
		return deleting
	}
	if synced.Type == "" || synced.ObservedGeneration != cluster.Generation {
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: reasonPending, Message: pendingMessage}
	}
	for _, c := range []metav1.Condition{synced, conditionOf(status, api.Healthy), conditionOf(status, api.KubeconfigReady)} {
		if c.Type != "" && c.Status != metav1.ConditionTrue {
			return c
		}
	}
	switch {
	case deleting.Reason == reasonProtected:
		synced.Reason, synced.Message = deleting.Reason, deleting.Message
	case cluster.Fleet.Until == "infra":
		synced.Reason = reasonInfraReady
	case conditionOf(status, api.Healthy).Type == "" || conditionOf(status, api.KubeconfigReady).Type == "":
		synced.Status, synced.Reason, synced.Message = metav1.ConditionUnknown, reasonPending, "The cluster is built, and has yet to be checked."
	default:
		synced.Reason = reasonReady
	}
	return synced
}

func (r *report) event(reason, message string) {
	r.log.Info(message, "reason", reason)
	r.record(corev1.EventTypeNormal, reason, message)
}

func (r *report) warn(reason, message string) {
	r.log.Warn(message, "reason", reason)
	r.record(corev1.EventTypeWarning, reason, message)
}

func (r *report) record(kind, reason, message string) {
	about := &corev1.ObjectReference{APIVersion: api.APIVersion, Kind: api.Kind, Namespace: r.cluster.Namespace, Name: r.cluster.Name, UID: r.cluster.UID}
	r.recorder.Event(about, kind, reason, tidy(message, longestEvent))
}

// tidy makes a message short, and safe for a terminal.
func tidy(message string, longest int) string {
	message = strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, message)
	if len(message) > longest {
		return strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}
