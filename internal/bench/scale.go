package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/slipway/slipway/internal/awssim"
	"github.com/slipway/slipway/internal/moto"
)

const scaleFile = `name = "bench"
provider = "aws"
cloud.region = %q
network.pods = "100.64.0.0/12"
control_plane.count = 3
workers.general.count = %d
`

// leastApply is the time below which no client can make so many machines. Besides the launches and the
// last boot, four replies lie on the critical path: a list, the VPC, a subnet, and the list that shows the boot's end.
func leastApply(machines int) float64 {
	return float64(machines-launchBurst)/launchRate + (bootTime + 4*replyTime).Seconds()
}

// judgeScale makes the infrastructure of 100 machines and of 1,000, and plans each with nothing to change.
func judgeScale(ctx context.Context, slipway string) error {
	models, err := awsModels(ctx)
	if err != nil {
		return err
	}
	_, small, err := applyAndPlan(ctx, slipway, models, 100)
	if err != nil {
		return err
	}
	apply, plan, err := applyAndPlan(ctx, slipway, models, 1000)
	if err != nil {
		return err
	}
	return errors.Join(
		judge("an apply of 1,000 machines, over its bound", apply.Seconds/leastApply(1000), 1.2),
		judge("its peak memory, in MiB", apply.MiB, 300),
		judge("seconds of CPU for a plan of 1,000 machines", plan.CPU, 2),
		judge("its peak memory, in MiB", plan.MiB, 200),
		judge("its CPU, over that of a plan of 100", plan.CPU/small.CPU, 12))
}

// awsModels loads the descriptions of AWS's APIs that come with moto.
func awsModels(ctx context.Context) (awssim.Models, error) {
	if _, err := moto.Install(ctx, os.Stderr); err != nil {
		return nil, err
	}
	dir, err := moto.Models()
	if err != nil {
		return nil, err
	}
	return awssim.Load(dir)
}

func applyAndPlan(ctx context.Context, slipway string, models awssim.Models, machines int) (apply, plan cost, err error) {
	cloud := newAccount(models)
	server := httptest.NewServer(cloud)
	defer server.Close()
	p, err := newProject(slipway, "AWS_ENDPOINT_URL="+server.URL, "AWS_ACCESS_KEY_ID="+operator.KeyID, "AWS_SECRET_ACCESS_KEY="+operator.Secret)
	if err != nil {
		return apply, plan, err
	}
	defer p.remove()
	if err := os.WriteFile(filepath.Join(p.dir, "cluster.toml"), fmt.Appendf(nil, scaleFile, awssim.Region, machines-3), 0o644); err != nil {
		return apply, plan, err
	}
	measure := func(args ...string) (cost, error) {
		settle()
		cloud.requests.Store(0)
		cloud.replyBytes.Store(0)
		c, err := p.measure(ctx, args...)
		c.Requests = float64(cloud.requests.Load())
		return c, err
	}

	if apply, err = measure("apply", "--yes", "--until", "infra"); err != nil {
		return apply, plan, err
	}
	if made, faults := cloud.machines(), cloud.Violations(); made != machines || len(faults) > 0 {
		return apply, plan, fmt.Errorf("the apply made %d machines of %d, with these faulty requests: %q", made, machines, faults)
	}
	fmt.Printf("apply of %d: %s, of which %d were throttled; the bound is %.1f s\n", machines, apply, cloud.throttled.Load(), leastApply(machines))

	// A plan that finds changes ends with a status of 2.
	plan, err = repeat(5, func() (cost, error) { return measure("plan", "--until", "infra", "--detailed-exitcode") })
	if err == nil {
		fmt.Printf("plan of %d: %s, with %.1f MB of replies\n", machines, plan, float64(cloud.replyBytes.Load())/1e6)
	}
	return apply, plan, err
}
