package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// planFile has the baseline's machines, in its region and from its image.
const planFile = `name = "bench"
provider = "aws"

[cloud]
region = "us-east-1"

[control_plane]
count = 3
type = "t3.medium"
image = "ami-12c6146b"

[workers.general]
count = 20
type = "t3.large"
image = "ami-12c6146b"
`

// planScript follows the baseline's run.sh, with its moto and its way to measure.
// It runs in a new network namespace, so that it reaches nothing else.
const planScript = `
slipway=$0 baseline=$1 python=$2/bin/python
ip link set lo up
touch requests.log
"$python" -B "$baseline/moto_server.py" 5566 requests.log >moto.log 2>&1 &
moto=$!
trap 'kill $moto' EXIT
for _ in $(seq 120); do (: </dev/tcp/127.0.0.1/5566) 2>/dev/null && break; sleep 0.5; done
"$slipway" apply --yes --until infra >&2
for _ in 1 2 3; do
  "$python" "$baseline/measure.py" requests.log "$slipway" plan --until infra --detailed-exitcode
done`

// comparePlans has OpenTofu and Slipway each build 3 + 20 machines on moto, and
// then plan with nothing to change.
func comparePlans(ctx context.Context, slipway, baseline string) error {
	slipway, err1 := filepath.Abs(slipway)
	baseline, err2 := filepath.Abs(baseline)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	tools, err := prepare(ctx, baseline, "-opentofu")
	if err != nil {
		return err
	}
	theirs, err := medianCost(exec.CommandContext(ctx, "bash", filepath.Join(baseline, "run.sh")))
	if err != nil {
		return err
	}
	ours, err := ourPlans(ctx, slipway, baseline, strings.TrimSpace(tools))
	if err != nil {
		return err
	}
	fmt.Printf("OpenTofu: %s\nSlipway:  %s\n", theirs, ours)
	return errors.Join(
		judge("a plan of 3 + 20 machines, as a share of OpenTofu's time", ours.Seconds/theirs.Seconds, 1.0/15),
		judge("its peak memory, as a share of OpenTofu's", ours.MiB/theirs.MiB, 1.0/6),
		judge("its requests", ours.Requests, 35))
}

func ourPlans(ctx context.Context, slipway, baseline, tools string) (cost, error) {
	dir, err := os.MkdirTemp("", "slipway-bench-")
	if err != nil {
		return cost{}, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "cluster.toml"), []byte(planFile), 0o644); err != nil {
		return cost{}, err
	}
	cmd := exec.CommandContext(ctx, "unshare", "--net", "bash", "-ec", planScript, slipway, baseline, tools)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:5566",
		"AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing",
	}
	return medianCost(cmd)
}

// medianCost runs a command that prints one line of JSON for each plan.
func medianCost(cmd *exec.Cmd) (cost, error) {
	settle()
	out, err := output(cmd)
	if err != nil {
		return cost{}, err
	}
	var costs []cost
	for line := range bytes.SplitSeq(bytes.TrimSpace(out), []byte("\n")) {
		var c cost
		if err := json.Unmarshal(line, &c); err != nil || min(c.Seconds, c.MiB, c.Requests) <= 0 {
			return cost{}, fmt.Errorf("%q is not the measure of a plan", line)
		}
		costs = append(costs, c)
	}
	return medians(costs), nil
}
