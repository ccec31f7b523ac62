//go:build conformance

package anexiasim_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.anx.io/go-anxcloud/pkg/api"
	"go.anx.io/go-anxcloud/pkg/api/types"
	core "go.anx.io/go-anxcloud/pkg/apis/core/v1"
	lbaas "go.anx.io/go-anxcloud/pkg/apis/lbaas/v1"
	"go.anx.io/go-anxcloud/pkg/client"
	"go.anx.io/go-anxcloud/pkg/vsphere/info"
	"go.anx.io/go-anxcloud/pkg/vsphere/search"

	"github.com/slipway/slipway/internal/anexiasim"
	"github.com/slipway/slipway/internal/conformance"
)

// reading is one look at a cluster with Anexia's client.
type reading struct {
	conformance.Cluster
	ctx    context.Context
	legacy client.Client
	engine api.API
	faults []error
}

func (r *reading) require(holds bool, format string, args ...any) bool {
	if !holds {
		r.faults = append(r.faults, fmt.Errorf(format, args...))
	}
	return holds
}

func (r *reading) ok(err error) bool { return r.require(err == nil, "%w", err) }

func (a *account) ReadBack(ctx context.Context, url string, c conformance.Cluster) (err error) {
	r := &reading{Cluster: c, ctx: ctx}
	if r.legacy, r.engine, err = connect(url); err != nil {
		return err
	}
	// The client's search reads only the first page, so the store tells what to ask for.
	var names []string
	for _, v := range a.Resources() {
		if v.Kind == anexiasim.KindVM && strings.HasSuffix(v.Name, "-"+c.ID) {
			names = append(names, v.VM.Hostname)
		}
	}
	r.balancer(r.vms(names))
	return errors.Join(r.faults...)
}

// vms returns the control planes' addresses.
func (r *reading) vms(names []string) (controlPlanes []string) {
	taken := map[string]bool{}
	for _, name := range names {
		found, err := search.NewAPI(r.legacy).ByName(r.ctx, anexiasim.Customer+"-"+name)
		if !r.ok(err) || !r.require(len(found) == 1, "%d VMs are named %s", len(found), name) {
			continue
		}
		v, err := info.NewAPI(r.legacy).Get(r.ctx, found[0].Identifier)
		if !r.ok(err) {
			continue
		}
		address, controlPlane := v.Network[0].IPv4[0], strings.HasPrefix(name, r.Name+"-cp-")
		r.require(!taken[address] && netip.MustParsePrefix(anexiasim.Nodes).Contains(netip.MustParseAddr(address)), "%s has %s, which is taken or in another prefix", name, address)
		taken[address] = true
		want := "2 4096 40 ENT2 standard debian-13-b11"
		if controlPlane {
			controlPlanes = append(controlPlanes, address)
		} else if r.Variant == full {
			want = "8 32768 200 ENT6 performance debian-13-b9"
		}
		is := fmt.Sprintf("%d %d %v %s %s %s", v.CPU, v.RAM, v.DiskInfo[0].DiskGB, v.DiskInfo[0].DiskType, v.CPUPerformanceType, v.TemplateID)
		r.require(is == want, "%s is %s, not %s", name, is, want)
		r.tagged(&core.Resource{Identifier: v.Identifier})
	}
	r.require(len(controlPlanes) == r.ControlPlanes && len(names) == r.ControlPlanes+r.Workers, "the VMs are %q", names)
	return controlPlanes
}

func (r *reading) tagged(o types.IdentifiedObject) {
	tags, err := core.ListTags(r.ctx, r.engine, o)
	r.ok(err)
	for key, value := range r.Tags {
		r.require(slices.Contains(tags, key+"="+value), "%+v has the tags %q", o, tags)
	}
}

// balancer follows the way from the bind to the API servers.
func (r *reading) balancer(controlPlanes []string) {
	name := r.Name + "-api-" + r.ID
	frontends := slices.DeleteFunc(listAll(r, &lbaas.Frontend{LoadBalancer: &lbaas.LoadBalancer{Identifier: anexiasim.LoadBalancer}}),
		func(f *lbaas.Frontend) bool { return f.Name != name })
	if !r.require(len(frontends) == 1, "%d front ends are named %s", len(frontends), name) {
		return
	}
	f, address := frontends[0], anexiasim.BalancerAddress
	r.require(f.StateOK() && f.Mode == lbaas.TCP, "the front end is %+v", f)
	r.tagged(f)
	if r.Variant == full {
		address = internalAddress
	}
	if binds := listAll(r, &lbaas.Bind{Frontend: *f}); r.require(len(binds) == 1, "there are %d binds", len(binds)) {
		b := binds[0]
		r.require(b.StateOK() && b.Address == address && !b.SSL && (b.Port == 6443 || b.Port/1000 == 7), "the bind is %+v", b)
		r.tagged(b)
	}
	b := &lbaas.Backend{Identifier: f.DefaultBackend.Identifier}
	r.ok(r.engine.Get(r.ctx, b))
	r.require(b.StateOK() && b.Name == name && b.Mode == lbaas.TCP && b.HealthCheck != "" && b.LoadBalancer.Identifier == anexiasim.LoadBalancer, "the back end is %+v", b)
	r.tagged(b)
	var targets []string
	for _, s := range listAll(r, &lbaas.Server{Backend: *b}) {
		r.require(s.StateOK() && s.Port == 6443 && s.Check == "enabled", "a server is %+v", s)
		r.tagged(s)
		targets = append(targets, s.IP)
	}
	slices.Sort(targets)
	slices.Sort(controlPlanes)
	r.require(slices.Equal(targets, controlPlanes), "the back end leads to %q, not %q", targets, controlPlanes)
}

func listAll[T any, P interface {
	*T
	types.Object
}](r *reading, filter P) (all []P) {
	var objects types.ObjectChannel
	if !r.ok(r.engine.List(r.ctx, filter, api.ObjectChannel(&objects), api.FullObjects(true))) {
		return nil
	}
	for retrieve := range objects {
		if item := P(new(T)); r.ok(retrieve(item)) {
			all = append(all, item)
		}
	}
	return all
}
