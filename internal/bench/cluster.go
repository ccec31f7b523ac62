package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// cluster is the one that `slipway init local` describes, in a folder of its own.
type cluster struct {
	slipway, bundle, dir string
}

func newCluster(slipway, bundle string) (*cluster, error) {
	slipway, err1 := filepath.Abs(slipway)
	bundle, err2 := filepath.Abs(bundle)
	// Not in /tmp, which may be in memory, while the baseline's disks are not.
	dir, err3 := os.MkdirTemp("/var/tmp", "slipway-bench-")
	return &cluster{slipway, bundle, dir}, errors.Join(err1, err2, err3)
}

// remove keeps the folder if it still holds the only record of running machines.
func (c *cluster) remove() {
	if machines, _ := os.ReadDir(filepath.Join(c.dir, "cloud", "machines")); len(machines) == 0 {
		_ = os.RemoveAll(c.dir)
	}
}

// apply times one whole apply, from the program's start to its end, and then
// destroys the cluster. An apply ends once DNS has answered a pod on every node.
func (c *cluster) apply(ctx context.Context, flags ...string) (seconds float64, err error) {
	// The cluster's host is a new network namespace, so that it reaches nothing.
	const script = `
ip link set lo up
[ -f cluster.toml ] || "$0" init local >&2
trap '"$0" destroy --yes >&2' EXIT
date +%s.%N
"$0" apply --yes "$@" >&2
date +%s.%N`
	settle()
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--net", "bash", "-ec", script, c.slipway}, flags...)...)
	cmd.Dir = c.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir, "SLIPWAY_BUNDLE=" + c.bundle, "SLIPWAY_LOCAL_DIR=" + filepath.Join(c.dir, "cloud")}
	out, err := output(cmd)
	if err != nil {
		return 0, err
	}
	var start, end float64
	_, err = fmt.Sscan(string(out), &start, &end)
	return end - start, err
}
