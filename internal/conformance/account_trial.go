package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/host"
)

// Folders within a cluster's, each with another file for it.
const (
	// surveyDir has no state, so that the plugin must find all by itself.
	surveyDir = "survey"
	// directDir does without the proxy, and so works when the suite has gone.
	directDir = "direct"
)

// member is a cluster of an account's trial.
type member struct {
	*cluster
	// ids are all that it has had.
	ids []string
	// last is its last apply or destroy.
	last outcome
}

func randomWord(length int) string { return strings.ToLower(rand.Text()[:length]) }

// inAccount runs a trial among clusters of a name of its own, and deletes them however it ends.
func (t *trial) inAccount(run func(*trial)) {
	t.check(t.ctx.Err())
	r := &relay{t: t, name: "test-" + randomWord(8), routes: map[string]*route{}}
	t.relay, t.cloud, r.ledger.name = r, r, r.name
	for _, e := range t.manifest.Permissions.Endpoints {
		address, stop, err := t.proxy.listen()
		t.check(err)
		defer stop()
		t.check(r.open(e, address))
	}
	t.proxy.locked(func() { t.proxy.cloud = r })
	t.dir = filepath.Join(t.Dir, r.name)
	t.check(os.Mkdir(t.dir, 0o700))

	defer r.tidyUp()
	defer func() {
		if c, ok := t.Reporter.(*testCase); ok && c.failed() && t.ctx.Err() == nil {
			r.diagnose(c)
		}
	}()
	run(t)
}

func (r *relay) enrol(c *cluster) {
	if rest, ok := strings.CutPrefix(c.Name, "prod"); ok {
		c.Name = r.name + rest
	}
	r.clusters = append(r.clusters, &member{cluster: c})
}

func (r *relay) writeCompanions(c *cluster, file table) error {
	direct, endpoints := maps.Clone(file), table{}
	for name, base := range r.t.account.Endpoints {
		endpoints[name] = base.String()
	}
	direct["endpoints"], direct["state"] = endpoints, filepath.Dir(c.statePath())
	var errs []error
	for name, file := range map[string]table{surveyDir: file, directDir: direct} {
		dir := filepath.Join(c.dir, name)
		errs = append(errs, os.MkdirAll(dir, 0o700), writeFile(dir, file))
	}
	for _, name := range []string{".", surveyDir, directDir} {
		errs = append(errs, os.WriteFile(filepath.Join(c.dir, name, lockFile), r.t.account.lock, 0o600))
	}
	return errors.Join(errs...)
}

// environment is the author's own, in which credentials are found, but for what a scenario does to those.
func (r *relay) environment(c *cluster) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return r.t.Provider.Credentials[name] != ""
	})
	for name, value := range c.credentials {
		env = append(env, name+"="+value)
	}
	return append(env, "SLIPWAY_KEY="+r.t.key.String())
}

// note keeps the ID of a cluster whose command has ended, since its state may not last.
func (r *relay) note(c *cluster, o outcome) {
	m := r.clusters[slices.IndexFunc(r.clusters, func(m *member) bool { return m.cluster == c })]
	if s, err := c.readState(); err == nil && !slices.Contains(m.ids, s.Cluster.ID) {
		m.ids = append(m.ids, s.Cluster.ID)
	}
	if o.args[0] == "apply" || o.args[0] == "destroy" {
		m.last = o
	}
}

// guard ends a command that runs away: one that keeps making machines, or that
// keeps sending a fake what it refuses.
func (r *relay) guard(c *cluster, f faults) faults {
	machines, refusals := 0, map[string]int{}
	most := 2 * (c.ControlPlanes + c.Workers + 3)
	return faults{before: f.before, after: func(e exchange) fault {
		if e.landed() && makesMachine(e) {
			machines++
		} else if e.write && !e.landed() && e.status != http.StatusTooManyRequests && r.t.account.loopback() {
			refusals[e.key()]++
		}
		switch {
		case machines > most || refusals[e.key()] > mostTries:
			r.t.Errorf("a command was ended, since it kept on with %s", e)
			return kill
		case f.after != nil:
			return f.after(e)
		}
		return pass
	}}
}

// survey returns, as "kind/name", what `destroy --id` would delete.
func (r *relay) survey(c *cluster, id string) (found []string, err error) {
	ctx, cancel := context.WithCancelCause(r.t.ctx)
	defer cancel(nil)
	var written time.Time
	r.locked(func() { written, r.unreachable, r.surveyed = r.written, cancel, nil })
	defer r.locked(func() { r.unreachable = nil })
	lag := time.Duration(cmp.Or(r.t.manifest.ListLagMS, 5000)) * time.Millisecond
	select {
	case <-time.After(time.Until(written.Add(lag))):
	case <-ctx.Done():
	}

	opened, err := host.Open(ctx, filepath.Join(c.dir, surveyDir, clusterFile), host.Options{})
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	errSeen := errors.New("the plan has been seen")
	_, err = opened.Destroy(ctx, host.DestroyOptions{ID: id, DeleteVolumes: true, Confirm: func(plan *host.Plan) error {
		for _, change := range plan.Changes {
			found = append(found, change.Kind+"/"+change.Name)
		}
		return errSeen
	}})
	// With only a namesake in sight, destroy shows no plan.
	if err == nil || errors.Is(err, errSeen) || strings.HasPrefix(err.Error(), "nothing in the cloud has the ID") {
		return found, nil
	}
	return nil, cmp.Or(context.Cause(ctx), err)
}

func (r *relay) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// Inventory has two witnesses, so it may hold a resource twice: what the plugin
// finds by each cluster's ID, and the ledger.
func (r *relay) Inventory() (all []Resource) {
	for _, m := range r.clusters {
		for _, id := range m.ids {
			found, err := r.survey(m.cluster, id)
			r.t.check(err)
			copies := map[string]int{}
			for _, key := range found {
				kind, name, _ := strings.Cut(key, "/")
				copies[key]++
				all = append(all, Resource{Kind: kind, ID: fmt.Sprintf("%s/%s/%d", name, id, copies[key]), Name: name, Owner: id})
			}
		}
	}
	for _, e := range r.existing() {
		all = append(all, Resource{Kind: "traffic:" + path.Base(path.Dir(e.path)), ID: e.route.Name + e.path})
	}
	return all
}

func (r *relay) existing() (entries []entry) {
	r.locked(func() { entries = r.ledger.existing(r.t.ctx) })
	return entries
}

// tidyUp destroys the trial's clusters, and then deletes by the ledger what the
// plugin has lost sight of. What may still be left goes into the report.
func (r *relay) tidyUp() {
	t := r.t
	t.ctx = context.WithoutCancel(t.ctx)
	wrote := false
	if r.locked(func() { r.ledger.stale, wrote = true, !r.written.IsZero() }); !wrote {
		_ = os.RemoveAll(t.dir) // what stays goes with Suite.Dir
		return
	}
	c, _ := t.Reporter.(*testCase)
	unsure := r.destroyAll()
	if len(unsure) > 0 && t.session.ctx.Err() != nil {
		unsure = r.destroyAll() // a terminal's Ctrl-C also reaches a destroy that is under way
	}
	if lost := r.existing(); len(lost) > 0 {
		if !c.failed() && t.session.ctx.Err() == nil {
			c.broke(ruleDestroy)
			t.Errorf("`slipway destroy --id` left %s, and %d more", lost[0].url(), len(lost)-1)
		}
		r.sweep()
		unsure = r.destroyAll()
	}
	for _, e := range r.existing() {
		unsure = append(unsure, e.url())
	}
	if len(r.landed) > 0 && !r.ledger.complete() {
		c.locked(func() { c.report.OwnListOnly = true })
	}
	// Where the ledger is blind, a plugin that has failed is the only witness to its own tidiness.
	if c.failed() && !r.ledger.complete() {
		unsure = append(unsure, "whatever the plugin does not list, with "+r.name+" in its name or tags")
	}
	if len(unsure) > 0 && !c.failed() {
		c.broke(ruleDestroy)
		t.Errorf("the case's clusters could not be destroyed:%s", list(unsure))
	}
	if c.leave(unsure); len(unsure) == 0 {
		_ = os.RemoveAll(t.dir)
	}
}

// destroyAll goes on after a failure, and returns a line for each cluster that may be left.
func (r *relay) destroyAll() (unsure []string) {
	for _, m := range r.clusters {
		m.credentials = r.t.Provider.Credentials
		for _, id := range m.ids {
			found, err := r.survey(m.cluster, id)
			if err != nil || len(found) > 0 {
				shielded(func() { m.run(faults{}, destroying("--delete-volumes", "--id", id)...) })
				found, err = r.survey(m.cluster, id)
			}
			if err != nil || len(found) > 0 {
				file := filepath.Join(m.dir, directDir, clusterFile)
				unsure = append(unsure, fmt.Sprintf("the cluster %s; run `slipway destroy --id %s -f %s`", m.Name, id, file))
			}
		}
	}
	return unsure
}

// sweep deletes the ledger's entries. One may have to wait for another.
func (r *relay) sweep() {
	rounds, pause := 20, 6*time.Second
	if r.t.account.loopback() {
		pause = 100 * time.Millisecond
	}
	for left := r.existing(); len(left) > 0 && rounds > 0; rounds-- {
		r.locked(func() {
			r.ledger.deleteAll(r.t.ctx)
			r.written = time.Now()
		})
		if left = r.existing(); len(left) > 0 {
			time.Sleep(pause)
		}
	}
}

// shielded returns also if f ends with a Fatalf.
func shielded(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}
