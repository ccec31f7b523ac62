package host

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/pki"
)

func TestRestoredVersion(t *testing.T) {
	for _, c := range []struct {
		data          string
		kubelets      []string
		want, refusal string
	}{
		{data: "1.33.4", want: "1.33.4"},
		{data: "1.33.4", kubelets: []string{"1.33.4", "1.33.4"}, want: "1.33.4"},
		{data: "1.33.4", kubelets: []string{"1.33.4", "1.34.3", "1.33.4"}, want: "1.34.3"},
		{data: "1.33.9", kubelets: []string{"1.33.10"}, want: "1.33.10"},
		{data: "1.34.3", kubelets: []string{"1.33.4"}, want: "1.34.3"},
		{data: "1.33.4", kubelets: []string{"1.35.0"}, refusal: "the whole cluster is restored at 1.33.4"},
		{data: "", refusal: "does not say which version"},
	} {
		got, err := restoredVersion(c.data, c.kubelets)
		if got != c.want || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("data of %q with the kubelets %v gave %q, %v; want %q, %q", c.data, c.kubelets, got, err, c.want, c.refusal)
		}
	}
}

func TestEveryRestorePassesTheRevisionsBeforeIt(t *testing.T) {
	type etcd struct {
		started  time.Time
		revision int64
	}
	// Each day has a thousand writes a second, a backup, and then a restore of some day's backup.
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	live := etcd{started: now}
	var backups []etcd
	for _, day := range []int{0, 0, 2, 1, 3, 0, 6} {
		now, live.revision = now.Add(24*time.Hour), live.revision+24*3600*1000
		backups = append(backups, live)
		restored := etcd{now, backups[day].revision + revisionBump(backups[day].started, now)}
		if restored.revision <= live.revision {
			t.Fatalf("restoring day %d on day %d takes the revision from %d to %d", day, len(backups)-1, live.revision, restored.revision)
		}
		live = restored
	}
}

func TestSecretsOfTheBackupStayReadable(t *testing.T) {
	old, current := pki.Key{ID: "1", Private: "old"}, pki.Key{ID: "2", Private: "current"}
	then := pki.Keyset{Primary: "1", Keys: []pki.Key{old}}
	once := withKeysOf(pki.Keyset{Primary: "2", Keys: []pki.Key{current}}, then)
	if got := withKeysOf(once, then).Ordered(); !slices.Equal(got, []pki.Key{current, old}) {
		t.Errorf("the keys are %v, want the current one and then the backup's", got)
	}
}
