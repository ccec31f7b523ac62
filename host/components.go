package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/flannel"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// componentKind is the kind of the changes to components.
	componentKind = "component"
	// flannelName names the pod network, its component and its pin.
	flannelName = "flannel"
)

// components are the CCM and the pod network, whether or not they change: an
// apply sends them all, which restores what someone deleted.
type components []*component

// component is a set of Kubernetes objects that nodes need in order to run pods.
type component struct {
	cluster *Cluster
	name    string
	// owner is the cluster's ID.
	owner string
	was   state.Component
	// planned is what a plan can know, with placeholders for the rest.
	planned rendering
	reason  string
	// reveal, if set, renders what is planned with the secrets in place.
	reveal func(*state.Secrets) (rendering, error)
	// drifted names the objects that someone has deleted or changed.
	drifted []string
	// finish, if set, renders it again once the cloud's resources exist.
	finish func(context.Context, *state.Writer, []abi.Resource) (rendering, error)
	// install, if set, takes the place of objects: the component is a set of charts.
	install func(context.Context) error
}

// rendering is a component's objects, and the record to keep once they are applied.
type rendering struct {
	state.Component
	// objects has one for each of the record's.
	objects []kube.Object
	// pods, if it has an App, are a CCM's, and run in podsHome.
	pods     kube.Pods
	podsHome state.Home
}

// add is given the same objects with placeholders and as they are to be sent.
func (r *rendering) add(home state.Home, shown, sent []kube.Object) {
	for _, object := range shown {
		sum := sha256.Sum256(object.JSON)
		r.Objects = append(r.Objects, state.Object{Ref: object.Ref, Home: home, Digest: hex.EncodeToString(sum[:16])})
	}
	r.objects = append(r.objects, sent...)
}

// planComponents is given the resources that belong to no machine, with the
// outputs that are known. The state is sealed, and is saved once apply begins.
func (c *Cluster) planComponents(ctx context.Context, d *draft, resources []abi.Resource) (all components, err error) {
	s := d.state
	add := func(name string) *component {
		all = append(all, &component{cluster: c, name: name, owner: s.Cluster.ID, was: s.Components[name]})
		return all[len(all)-1]
	}
	if s.Cluster.CCM != "" {
		if err := c.planCCM(ctx, add(ccmName), d, resources); err != nil {
			return nil, err
		}
	}
	if s.Cluster.Network.CNI == flannelName {
		version := pin(s, flannelName, flannel.DefaultVersion)
		objects, err := kube.NewObjects(flannel.Objects(flannel.Config{Pods: s.Cluster.Network.Pods[0], Version: version})...)
		if err != nil {
			return nil, err
		}
		network := add(flannelName)
		network.reason, network.planned.Facts = "it is the pod network", map[string]string{"version": version}
		network.planned.add(state.Home{}, objects, objects)
	}
	if err := all.findDrift(ctx, c, *s); err != nil && ctx.Err() == nil {
		c.notice("The plan cannot tell whether someone has changed Slipway's objects in Kubernetes: %v.", err)
	}
	return all, ctx.Err()
}

// pin returns what was chosen for a key before, or else records the choice.
func pin(s *state.State, key, choice string) string {
	if s.Pins.Versions[key] == "" {
		s.Pins.Versions[key] = choice
	}
	return s.Pins.Versions[key]
}

func (all components) changes() (changes []Change) {
	for _, c := range all {
		if c.install != nil {
			continue
		}
		change := Change{Action: ActionUpdate, Kind: componentKind, Name: c.name, Fields: c.fields(), Reason: printable(c.reason)}
		if c.was.Facts == nil {
			change.Action = ActionCreate
		}
		if len(change.Fields) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

func (c *component) fields() (fields []Field) {
	was, now := c.was, c.planned
	text := func(value any) json.RawMessage {
		data, _ := json.Marshal(value) // it is a string, or a list of them
		return printableJSON(data)
	}
	facts := maps.Clone(now.Facts)
	maps.Copy(facts, was.Facts)
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		if field := (Field{Name: name, New: text(now.Facts[name])}); was.Facts[name] != now.Facts[name] {
			if was.Facts[name] != "" {
				field.Old = text(was.Facts[name])
			}
			fields = append(fields, field)
		}
	}
	if was.Credential != now.Credential {
		fields = append(fields, Field{Name: "credential", Sensitive: true})
	}
	if !was.RenewAt.IsZero() && !now.RenewAt.IsZero() && !now.RenewAt.Equal(was.RenewAt) {
		fields = append(fields, Field{Name: "certificate", New: text("a new one, in good time")})
	}
	var applied, deleted []string
	for _, object := range now.Objects {
		if !c.has(object) {
			applied = append(applied, object.String())
		}
	}
	for _, object := range unwanted(was.Objects, now.Objects) {
		deleted = append(deleted, object.String())
	}
	if len(applied) > 0 {
		fields = append(fields, Field{Name: "applies", New: text(applied)})
	}
	if len(c.drifted) > 0 {
		fields = append(fields, Field{Name: "restores", New: text(c.drifted)})
	}
	if len(deleted) > 0 {
		fields = append(fields, Field{Name: "deletes", New: text(deleted)})
	}
	return fields
}

// has reports whether an earlier apply made the object just so.
func (c *component) has(object state.Object) bool {
	return slices.ContainsFunc(c.was.Objects, func(old state.Object) bool { return old.Is(object) && old.Digest == object.Digest })
}

// sameSecrets reports whether it is to keep the credentials and the certificate that it has.
func (c *component) sameSecrets() bool {
	return c.was.Credential == c.planned.Credential && c.was.RenewAt.Equal(c.planned.RenewAt)
}

// clusters is given a client of the cluster itself.
func (c *component) clusters(own *kube.Client) *clusters {
	return c.cluster.clustersOf(c.owner, own)
}

// unwanted returns the objects of have that want lacks, without their digests.
func unwanted(have, want []state.Object) (rest []state.Object) {
	for _, object := range have {
		if !slices.ContainsFunc(want, object.Is) {
			object.Digest = ""
			rest = append(rest, object)
		}
	}
	return rest
}

// steps may use infra.Resources("") once a step runs.
func (all components) steps(writer *state.Writer, infra infrastructure) (steps []provision.Component) {
	for _, c := range all {
		now, finish := c.planned, c.finish
		steps = append(steps, provision.Component{Task: "apply " + c.name, Apply: func(ctx context.Context, api *kube.Client) (err error) {
			if c.install != nil {
				return c.install(ctx)
			}
			if finish != nil {
				if now, err = finish(ctx, writer, infra.Resources("")); err != nil {
					return provision.Fatal(err)
				}
				finish = nil
			}
			return c.apply(ctx, now, c.clusters(api), writer)
		}})
	}
	return steps
}

// apply makes one attempt. An object is on record before it is sent and until it
// is deleted, so no kill loses track of one.
func (c *component) apply(ctx context.Context, now rendering, in *clusters, writer *state.Writer) error {
	record := func(component state.Component) error {
		if err := writer.Update(func(s *state.State) {
			if s.Components == nil {
				s.Components = map[string]state.Component{}
			}
			s.Components[c.name] = component
		}); err != nil {
			return provision.Fatal(err)
		}
		return nil
	}
	if fresh := unwanted(now.Objects, c.was.Objects); len(fresh) > 0 {
		intent := c.was
		intent.Objects = slices.Concat(c.was.Objects, fresh)
		if err := record(intent); err != nil {
			return err
		}
	}
	for i, object := range now.Objects {
		outcome, err := in.apply(ctx, object.Home, now.objects[i])
		if err != nil {
			return err
		}
		if outcome != kube.Unchanged && c.sameSecrets() && c.has(object) {
			c.cluster.notice("Restored %s, which had been deleted or changed.", object)
		}
	}
	left, err := in.remove(ctx, unwanted(c.was.Objects, now.Objects), c.cluster.notice)
	if err != nil {
		return err
	}
	if now.pods.App != "" {
		if now.pods.Client, err = in.client(now.podsHome); err != nil {
			return err
		}
		in.own.WatchCCM(now.pods)
	}
	now.Objects = slices.Concat(left, now.Objects)
	return record(now.Component)
}
