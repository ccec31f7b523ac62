package fleet

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
)

// backUp takes a backup if one is due. The schedule counts from the one in the status, and so survives a restart.
func (p *pass) backUp() error {
	schedule := p.cluster.Fleet.Backups
	if schedule == nil {
		p.report.remove(api.BackedUp)
		return nil
	}
	every, err := time.ParseDuration(schedule.Every)
	switch {
	case err != nil || every <= 0:
		return refuse(reasonInvalid, `spec.fleet.backups.every: is not a length of time; write one like "24h"`)
	case p.cluster.File["backups"] == nil:
		return refuse(reasonInvalid, `spec.fleet.backups: the backups have nowhere to go; set spec.backups to "s3://bucket/prefix"`)
	case !p.state.Initialised:
		p.report.set(api.BackedUp, metav1.ConditionUnknown, reasonNotStarted, "There is nothing to back up until Kubernetes has started.")
		return nil
	}
	last := p.cluster.Status.LastBackup
	if last == nil || time.Since(last.Time.Time) >= every {
		if p.work == "plan" {
			p.work = "backup"
		}
		p.report.listen()
		taken, err := p.engine.Backup(p.brake.ctx, host.BackupOptions{Keep: schedule.Keep})
		if p.report.unfollow(); err != nil {
			return err
		}
		last = &api.Backup{Name: taken.Name, Time: metav1.NewTime(taken.Time).Rfc3339Copy()}
		p.report.change(func(status *api.Status) { status.LastBackup = last })
		p.report.event(reasonBackedUp, "Saved the backup "+taken.Path)
	}
	p.comeBackBy(last.Time.Add(every))
	p.report.set(api.BackedUp, metav1.ConditionTrue, reasonBackedUp, "The last backup is "+last.Name+".")
	return p.report.save(p.term)
}
