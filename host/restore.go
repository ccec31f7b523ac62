package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/backup"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// RestoreOptions are optional settings for [Cluster.Restore].
type RestoreOptions struct {
	ChangeOptions
	// Backup is a [Backup.Name], or a [Backup.Path]. The default is that of an unfinished
	// restore, or else the cluster's newest that no restore took.
	Backup string
	// From is where backups are looked for, as [BackupOptions.To].
	From string
	// Afresh starts over although a restore of that backup is unfinished.
	Afresh bool
}

// Restore deletes the control planes, starts a new one from a backup, and has the
// workers rejoin it. All writes since the backup are lost. If the cluster has no
// state, it takes the one in the backup. It returns the plan that it followed.
func (c *Cluster) Restore(ctx context.Context, options RestoreOptions) (*Plan, error) {
	report, err := (&restoration{Cluster: c, options: options}).run(ctx)
	return report, c.safe(err)
}

// restoration is one call of [Cluster.Restore].
type restoration struct {
	*Cluster
	options RestoreOptions
	// name is [state.Restore.Backup], and then is the state in that backup.
	name     string
	manifest backup.Manifest
	then     *state.State
	warnings []string
	// replaced, if set, is the state before the restore, whose control planes still exist.
	replaced *state.State
}

func (r *restoration) run(ctx context.Context) (_ *Plan, err error) {
	ctx, o, err := r.beginFrom(ctx, "restore", r.options.ChangeOptions, r.load)
	if err != nil {
		return nil, err
	}
	defer o.finish(&err)
	confirmed := false
	o.options.Confirm = func(p *Plan) error {
		if p.Warnings = slices.Concat(r.warnings, p.Warnings); r.options.Confirm != nil {
			if err := r.options.Confirm(p); err != nil {
				return err
			}
		}
		confirmed = true
		return r.saveReplaced(ctx, o)
	}
	if ids := o.survey.world.Namesakes(); o.state == r.then && len(ids) > 0 {
		return nil, fmt.Errorf("the backup is of the cluster with the ID %s, but the cloud has another named %q (ID %s); restore a backup of that one, or remove it with `slipway destroy --id %s`",
			r.manifest.ID, r.spec.Name, strings.Join(ids, ", "), ids[0])
	}
	if o.state == r.then && r.hasHosts() {
		r.forgetStrays(ctx, o)
	}
	if !r.resumes(o.state) {
		if err := r.start(ctx, o); err != nil {
			return nil, err
		}
		return o.carryOut(ctx)
	}
	r.warn("this goes on with the unfinished restore of %s; --afresh would start it over", r.name)
	report, err := o.carryOut(ctx)
	// A plan that was declined needs no advice.
	if err != nil && (report == nil || confirmed) {
		err = fmt.Errorf("%w\n  if this restore cannot be finished, `slipway restore --afresh` starts it over", err)
	}
	return report, err
}

// saveReplaced tries to back up the control planes that are about to be deleted, so
// that a restore by mistake can be undone. They may well be past that.
func (r *restoration) saveReplaced(ctx context.Context, o *operation) error {
	if r.replaced == nil {
		return nil
	}
	return o.do(ctx, "back up the old control plane", func(ctx context.Context, note func(string)) error {
		var taken Backup
		archive, err := o.archive("")
		if errors.Is(err, errNoArchive) && r.options.From != "" {
			archive, err = o.archive(r.options.From)
		}
		if err == nil {
			taken, err = o.takeBackup(ctx, archive, backup.Contents{State: r.replaced, Replaced: true}, "before a restore", note)
		}
		if err == nil {
			o.notice("Saved the data that is replaced. `slipway restore %s` would bring it back.", o.shortName(taken))
		} else if ctx.Err() == nil {
			o.notice("The restore goes on with no backup of the old control plane: %v.", err)
		}
		return ctx.Err()
	})
}

// shortName is the least by which restore finds a backup that it has just taken.
func (c *Cluster) shortName(taken Backup) string {
	if _, err := c.archive(""); err != nil {
		return taken.Path
	}
	return taken.Name
}

func (r *restoration) warn(format string, args ...any) {
	r.warnings = append(r.warnings, printable(fmt.Sprintf(format, args...)))
}

// load returns the state to work from, once the whole backup has proved sound.
func (r *restoration) load(ctx context.Context) (*state.State, error) {
	s, err := r.stored(ctx, true)
	if err != nil {
		return nil, err
	}
	if r.name, err = r.choose(ctx, s); err != nil {
		return nil, err
	}
	file, err := r.openBackup(ctx, r.name, s)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := file.Verify(); err != nil {
		return nil, err
	}
	if r.then, err = file.State(); err != nil {
		return nil, err
	}
	if r.manifest = file.Manifest; s != nil {
		r.listControlPlane(s)
		return s, s.Unseal(r.keyring())
	}
	s = r.then
	if provider := r.module.Manifest().Name; s.Cluster.Name != r.spec.Name || s.Provider != provider {
		return nil, fmt.Errorf("the backup is of the cluster %q on %q, and this file is of %q on %q; use that cluster's file", s.Cluster.Name, s.Provider, r.spec.Name, provider)
	}
	if problems := r.adoptSource(s); problems != nil {
		return nil, problems
	}
	s.File, s.Journal, s.Restore = filepath.Base(r.spec.Path), state.Journal{}, nil
	roster.FollowLogins(s.Roster, r.listedHosts(), r.world.Has)
	r.listControlPlane(s)
	r.warn("there is no state in %s, so the one in the backup takes its place", r.store)
	if len(s.Recipients) > 1 {
		r.warn("it is encrypted to the %d recipients of the backup's time, so anyone removed since can read it again; check them with `slipway state show`", len(s.Recipients))
	}
	return s, nil
}

// resumes reports whether this backup's restore has begun, and what it has made is still there.
func (r *restoration) resumes(s *state.State) bool {
	if s.Restore == nil || s.Restore.Backup != r.name || r.options.Afresh {
		return false
	}
	return s.Restore.Stage == lifecycle.RestoreEtcd || !slices.ContainsFunc(s.Roster.Machines, func(m *state.Machine) bool {
		return m.Role == abi.RoleControlPlane && m.HasJoined() && m.Gone
	})
}

// start changes the state in memory, so that the next steps are those of a restore.
func (r *restoration) start(ctx context.Context, o *operation) error {
	s := o.state
	before, err := json.Marshal(s)
	if err != nil {
		return err
	}
	var doomed, workers, kubelets []string
	for _, m := range s.Roster.Machines {
		switch {
		case m.Role == abi.RoleControlPlane:
			if m.Replace = "the control plane is restored from a backup"; !m.Gone {
				doomed = append(doomed, m.Name)
			}
		case m.Role == abi.RoleWorker && m.HasJoined() && !m.Gone:
			workers, kubelets = append(workers, m.Name), append(kubelets, provision.Runs(s, m))
		}
	}
	pinned := s.Cluster.API.LoadBalancer == abi.LoadBalancerNone
	if pinned && len(workers) > 0 {
		return fmt.Errorf(`with api.load_balancer = "none" a new control plane has a new address, which the workers could not follow; `+
			"delete the servers of %s in the cloud, and then restore again, which makes new ones", strings.Join(workers, ", "))
	}
	kubernetes, err := restoredVersion(r.manifest.Kubernetes, kubelets)
	if err != nil {
		return err
	}
	if err = o.checkPrograms(ctx, map[string]string{"kubeadm": kubernetes, "etcdutl": recipe.EtcdutlVersion(kubernetes)}); err == nil {
		err = o.checkBundleForRestore(ctx, kubernetes)
	}
	if err != nil {
		return fmt.Errorf("a new control plane could not be set up: %w", err)
	}

	r.warn("the cluster goes back to the backup %s: all writes since %s are lost", r.name, r.manifest.Time.Format(time.RFC3339))
	if len(doomed) > 0 {
		fate := "deleted"
		if r.hasHosts() {
			fate = "reset"
		}
		r.warn("every control plane is %s, with its etcd data: %s", fate, strings.Join(doomed, ", "))
		r.warn("that data is backed up first if its etcd answers; if that fails, the restore goes on without")
		if r.replaced, err = state.Parse(before, r.store.String()); err != nil {
			return err
		}
	}
	if kubernetes != r.manifest.Kubernetes {
		r.warn("the backup is of Kubernetes %s, and the control plane gets %s, since it must not be older than a worker", r.manifest.Kubernetes, kubernetes)
	}
	if kubernetes != s.Cluster.Kubernetes {
		r.warn("Kubernetes goes from %s to %s; unless the cluster file says so too, the next apply upgrades it or refuses", s.Cluster.Kubernetes, kubernetes)
	}
	// Only the workers hold the address, so without them it may be any that the cloud gives.
	if len(workers) == 0 {
		if s.Endpoint = (abi.EndpointResponse{}); pinned || s == r.then {
			r.warn("the API server's address may change; run `slipway kubeconfig` afterwards")
		}
	}
	provision.Restarted(s, kubernetes)
	// The CAs stay as they are now, since the workers trust those.
	s.Secrets.PKI.Encryption = withKeysOf(s.Secrets.PKI.Encryption, r.then.Secrets.PKI.Encryption)
	s.Initialised, s.Restore = true, &state.Restore{Backup: r.name, Stage: lifecycle.RestoreEtcd}
	return nil
}

// checkPrograms finds out, before any machine is deleted, whether programs can be had.
func (o *operation) checkPrograms(ctx context.Context, versions map[string]string) error {
	for name, version := range versions {
		// A machine's architecture is known only once it answers.
		if _, err := o.source.Program(ctx, name, version, "amd64", ""); err != nil {
			if _, armErr := o.source.Program(ctx, name, version, "arm64", ""); armErr != nil {
				return err
			}
		}
	}
	return nil
}

// restoredVersion is the lowest version of Kubernetes that is no older than the data
// or any kubelet. The data may be one minor version behind it, as in an upgrade.
func restoredVersion(data string, kubelets []string) (string, error) {
	oldest, err := version.ParseSemantic(data)
	if err != nil {
		return "", errors.New("the backup does not say which version of Kubernetes it is of; use another")
	}
	newest := oldest
	for _, kubelet := range kubelets {
		if v, err := version.ParseSemantic(kubelet); err == nil && newest.LessThan(v) {
			newest = v
		}
	}
	if newest.Minor() > oldest.Minor()+1 {
		return "", fmt.Errorf("the backup is of Kubernetes %s, and a worker runs %s, which is more than one minor version on; "+
			"use a newer backup, or delete the workers' servers in the cloud, so that the whole cluster is restored at %[1]s", data, newest)
	}
	return newest.String(), nil
}

// withKeysOf returns a keyset that also reads what an older one encrypted.
func withKeysOf(now, then pki.Keyset) pki.Keyset {
	for _, key := range then.Keys {
		if !slices.Contains(now.Keys, key) {
			now.Keys = append(slices.Clip(now.Keys), key)
		}
	}
	return now
}
