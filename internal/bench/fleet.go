package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// judgeFleet runs the benchmark that lies beside the controller's tests.
func judgeFleet(ctx context.Context, slipway, bundle string) error {
	cmd := exec.CommandContext(ctx, "go", "test", "-tags", "e2e", "-run", "^$", "-bench", "^BenchmarkFleet$", "-benchtime", "1x", "-timeout", "1h", "./testscripts/fleet")
	cmd.Env = os.Environ()
	for name, path := range map[string]string{"SLIPWAY_BIN": slipway, "SLIPWAY_BUNDLE": bundle} {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, name+"="+absolute)
	}
	out, err := output(cmd)
	if err != nil {
		return err
	}
	figure := func(unit string) float64 {
		match := regexp.MustCompile(`\s([\d.]+) ` + unit + `\s`).FindSubmatch(out)
		if match == nil {
			err = fmt.Errorf("there is no %s in:\n%s", unit, out)
			return 0
		}
		value, bad := strconv.ParseFloat(string(match[1]), 64)
		err = errors.Join(err, bad)
		return value
	}
	report := fmt.Sprintf("200 clusters of 10 machines: ready in %.0f s, with %.0f s of the controller's CPU\n"+
		"an idle resync: %.3f s of CPU, %.1f requests to the cloud and %.1f to Kubernetes\n",
		figure("s-to-ready"), figure("cpu-s-to-ready"), figure("cpu-s/resync"), figure("cloud-requests/resync"), figure("kubernetes-requests/resync"))
	peak, compilations := figure("peak-MiB"), figure("compilations")
	if err != nil {
		return err
	}
	fmt.Print(report)
	return errors.Join(judge("the controller's peak memory, in GiB", peak/1024, 1), judge("times that it compiled the plugin", compilations, 1))
}
