package host

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/plan"
)

const (
	planFormat  = 1
	maxPlanFile = 256 << 20
)

// basis is what a plan was made from. An apply plans afresh, and goes on only if
// its own basis and changes are the same.
type basis struct {
	Cluster string `json:"cluster"`
	ID      string `json:"id"`
	Until   Phase  `json:"until,omitempty"`
	New     bool   `json:"new,omitempty"`
	// File, State and Cloud are digests, since what they cover may be sensitive.
	File  string `json:"file"`
	State string `json:"state"`
	Cloud string `json:"cloud"`
}

type planFile struct {
	Format int   `json:"slipway_plan"`
	Basis  basis `json:"basis"`
	*Plan
}

func (c *Cluster) basisOf(d *draft, options PlanOptions) basis {
	type target struct {
		Key    plan.Key
		ID     string
		Fields []plan.FieldDiff
	}
	var targets []target
	for _, step := range d.changes.Steps {
		t := target{Key: step.Key}
		if step.Actual != nil {
			t.ID = step.Actual.ID
		}
		// The report has the rest, and a cloud may list a set in any order.
		for _, field := range step.Fields {
			if field.Sensitive {
				t.Fields = append(t.Fields, plan.FieldDiff{Field: field.Field, New: field.New})
			}
		}
		targets = append(targets, t)
	}
	for _, deletion := range d.changes.Deletions {
		targets = append(targets, target{Key: deletion.Key, ID: deletion.Item.ID})
	}
	s := d.state
	var machines []abi.Machine
	for _, machine := range d.future.Roster.Machines {
		machines = append(machines, machine.Machine)
	}
	// A plan may be applied in another folder. Its changes say where this path leads.
	ccm := c.spec.CCMOptions
	if ccm.Hosted != nil {
		ccm.Hosted = new(*ccm.Hosted)
		ccm.Hosted.Kubeconfig = ""
	}
	return basis{
		Cluster: s.Cluster.Name, ID: s.Cluster.ID, Until: options.Until, New: options.New,
		File:  digestOf(c.spec.Cluster, c.spec.Pools, ccm, c.spec.Rollout, c.spec.Lifecycle, c.spec.Endpoints, c.spec.Assets.Mirror, c.spec.Assets.ImageRegistry, d.addons.digests()),
		State: digestOf(d.isNew, s.Initialised, s.Cluster, s.Setup, s.Pins.Cloud, s.Pins.Versions, machines),
		Cloud: digestOf(s.Account, targets),
	}
}

func digestOf(values ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(values) // they are plain data
	return hex.EncodeToString(sum.Sum(nil))
}

// WriteFile saves a plan from [Cluster.Plan], for [ReadPlan]. It holds no secret.
// A file that is there already is replaced only if it is a plan too.
func (p *Plan) WriteFile(path string) error {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > 0) {
		if _, err := ReadPlan(path); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s exists and is not a saved plan, so it is left as it is; name another file", path)
		}
	}
	data, err := json.MarshalIndent(planFile{planFormat, p.basis, p}, "", "  ")
	if err == nil {
		err = atomicfile.Write(path, append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("saving the plan: %w; name a file in a folder that you can write to", err)
	}
	return nil
}

// ReadPlan reads what [Plan.WriteFile] wrote, for [ApplyOptions.Plan].
func ReadPlan(path string) (*Plan, error) {
	const mend = "make one with `slipway plan --out FILE`"
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w; %s", err, mend)
	}
	defer func() { _ = file.Close() }()
	saved := planFile{Plan: &Plan{}}
	err = json.NewDecoder(io.LimitReader(file, maxPlanFile)).Decode(&saved)
	switch {
	case saved.Format > planFormat:
		return nil, fmt.Errorf("%s was saved by a newer Slipway; use that one, or plan again", path)
	case err != nil || saved.Format < 1 || !validID.MatchString(saved.Basis.ID):
		return nil, fmt.Errorf("%s is not a saved plan; %s", path, mend)
	}
	saved.basis = saved.Basis
	return saved.Plan, nil
}

// Until is the last phase that the plan covers, or empty if it covers them all.
func (p *Plan) Until() Phase { return p.basis.Until }

func (p *Plan) options(cluster string) (PlanOptions, error) {
	if p.basis.ID == "" {
		return PlanOptions{}, errors.New("the plan is not one that Plan or ReadPlan returned")
	}
	if p.basis.Cluster != cluster {
		return PlanOptions{}, fmt.Errorf("the plan is for the cluster %q, and this file describes %q; name that cluster's file with -f", p.basis.Cluster, cluster)
	}
	return PlanOptions{Until: p.basis.Until, New: p.basis.New, id: p.basis.ID}, nil
}

// checkFresh compares a saved plan with the one that was just made.
func (p *Plan) checkFresh(now *Plan) error {
	var cause string
	difference := firstDifference(p.Changes, now.Changes)
	switch {
	case p.basis.File != now.basis.File:
		cause = "the cluster file has changed"
	case p.basis.ID != now.basis.ID:
		cause = "it is for another cluster of this name"
	case difference != "":
		cause = difference
	case p.basis.Cloud != now.basis.Cloud:
		cause = "resources in the cloud are not the ones that it saw"
	case p.basis.State != now.basis.State:
		cause = "the state or a default has changed"
	default:
		return nil
	}
	return fmt.Errorf("the plan is stale: %s; nothing was changed, so make a new plan and look it over", cause)
}

func firstDifference(saved, now []Change) string {
	name := func(c Change) string { return fmt.Sprintf("%s %s/%s", c.Action, c.Kind, c.Name) }
	unmatched := map[string]int{}
	names := map[string]bool{}
	for _, change := range saved {
		unmatched[essence(change)]++
		names[name(change)] = true
	}
	for _, change := range now {
		if unmatched[essence(change)]--; unmatched[essence(change)] >= 0 {
			continue
		}
		if names[name(change)] {
			return fmt.Sprintf("%q now has other values", name(change))
		}
		return fmt.Sprintf("it lacks %q, which is now needed", name(change))
	}
	if i := slices.IndexFunc(saved, func(c Change) bool { return unmatched[essence(c)] > 0 }); i >= 0 {
		return fmt.Sprintf("%q is no longer needed", name(saved[i]))
	}
	return ""
}

// essence is the same for two changes that differ only in the order of old lists.
func essence(change Change) string {
	change.Fields = slices.Clone(change.Fields)
	for i, field := range change.Fields {
		var old any
		_ = json.Unmarshal(field.Old, &old) // an absent value stays nil
		change.Fields[i].Old, _ = json.Marshal(unordered(old))
	}
	return digestOf(change)
}

func unordered(value any) any {
	switch value := value.(type) {
	case []any:
		digests := make([]string, len(value))
		for i, entry := range value {
			digests[i] = digestOf(unordered(entry))
		}
		slices.Sort(digests)
		return digests
	case map[string]any:
		for key, member := range value {
			value[key] = unordered(member)
		}
	}
	return value
}
