// Command bench measures Slipway beside OpenTofu and plain kubeadm, in one run, and
// fails if it misses a target. `make bench` starts it.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

func main() {
	slipway := flag.String("slipway", "bin/slipway", "the CLI")
	bundle := flag.String("bundle", "dist/bundle", "the bundle")
	baseline := flag.String("baseline", "", "a folder with the kubeadm baseline's prepare.sh and run.sh")
	opentofu := flag.String("opentofu", "", `the OpenTofu baseline's folder; by default "opentofu" beside the other`)
	only := flag.String("only", "", `run one part: "sizes", "start", "executor", "plan", "scale", "cluster" or "fleet"`)
	rounds := flag.Int("rounds", 5, "how many clusters each side makes")
	flag.Parse()
	if flag.Arg(0) == launcherWord {
		os.Exit(launch(flag.Args()[1:]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *only, []part{
		{"sizes", func() error { return errors.Join(weighPlugins(), weighCLI(*slipway)) }},
		{"start", func() error { return judgeStart(ctx, *slipway) }},
		{"executor", func() error { return judgeExecutor(ctx) }},
		{"plan", func() error {
			return comparePlans(ctx, *slipway, cmp.Or(*opentofu, filepath.Join(*baseline, "..", "opentofu")))
		}},
		{"scale", func() error { return judgeScale(ctx, *slipway) }},
		{"cluster", func() error { return compareClusters(ctx, *slipway, *bundle, *baseline, max(*rounds, 1)) }},
		{"fleet", func() error { return judgeFleet(ctx, *slipway, *bundle) }},
	})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type part struct {
	name string
	run  func() error
}

// run goes on after a part has failed, so that one run gives every figure.
func run(ctx context.Context, only string, parts []part) (err error) {
	if parts = slices.DeleteFunc(parts, func(p part) bool { return only != "" && p.name != only }); len(parts) == 0 {
		return fmt.Errorf("there is no part %q; see -help", only)
	}
	for _, p := range parts {
		if err = errors.Join(err, p.run()); ctx.Err() != nil {
			break
		}
	}
	return err
}

func judgeExecutor(ctx context.Context) error {
	makespan, schedule, err := executor(ctx)
	if err != nil {
		return err
	}
	return errors.Join(
		judge("the executor's makespan, over the critical path", makespan, 1.05),
		judge("seconds to schedule 100,000 tasks", schedule, 1))
}

// prepare installs what a baseline needs, and returns what its script prints.
func prepare(ctx context.Context, baseline, setting string) (string, error) {
	if _, err := os.Stat(filepath.Join(baseline, "run.sh")); err != nil {
		return "", fmt.Errorf("there is no baseline to compare with: %w; name its folder with %s", err, setting)
	}
	out, err := output(exec.CommandContext(ctx, "bash", filepath.Join(baseline, "prepare.sh")))
	return string(out), err
}

func compareClusters(ctx context.Context, slipway, bundle, baseline string, rounds int) error {
	if _, err := prepare(ctx, baseline, "BASELINE="); err != nil {
		return err
	}
	cluster, err := newCluster(slipway, bundle)
	if err != nil {
		return err
	}
	defer cluster.remove()

	// Like the baseline's preparation, unpacking the machine image is done once and not counted.
	if _, err := cluster.apply(ctx, "--until", "infra"); err != nil {
		return err
	}
	var ours, theirs []float64
	for round := range rounds {
		kubeadm, err := plainKubeadm(ctx, baseline)
		if err != nil {
			return err
		}
		took, err := cluster.apply(ctx)
		if err != nil {
			return err
		}
		ours, theirs = append(ours, took), append(theirs, kubeadm)
		fmt.Printf("round %d: kubeadm %.1f s, Slipway %.1f s\n", round+1, kubeadm, took)
	}
	fmt.Printf("medians: kubeadm %.1f s, Slipway %.1f s\n", median(theirs), median(ours))
	return judge("1 + 2 nodes to working DNS, as a share of kubeadm's time", median(ours)/median(theirs), 0.6)
}

func judge(what string, figure, limit float64) error {
	fmt.Printf("%-62s %7.3f  (at most %.3g)\n", what, figure, limit)
	if figure > limit {
		return fmt.Errorf("missed: %s", what)
	}
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if cmd.Cancel != nil {
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it cleans up
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return out, nil
}

func executor(ctx context.Context) (makespan, schedule float64, err error) {
	out, err := output(exec.CommandContext(ctx, "go", "test", "-run", "^$", "-bench", "^Benchmark(Makespan|Schedule100k)$", "./host/internal/graph"))
	if err != nil {
		return 0, 0, err
	}
	figure := func(pattern string) (float64, error) {
		match := regexp.MustCompile(pattern).FindSubmatch(out)
		if match == nil {
			return 0, fmt.Errorf("nothing matches %s in:\n%s", pattern, out)
		}
		return strconv.ParseFloat(string(match[1]), 64)
	}
	makespan, err1 := figure(`([\d.]+) makespan/critical-path`)
	nanoseconds, err2 := figure(`BenchmarkSchedule100k\S*\s+\d+\s+([\d.]+) ns/op`)
	return makespan, nanoseconds / float64(time.Second), errors.Join(err1, err2)
}

// plainKubeadm returns the baseline's own figure for the time until DNS is ready.
func plainKubeadm(ctx context.Context, baseline string) (float64, error) {
	settle()
	out, err := output(exec.CommandContext(ctx, "bash", filepath.Join(baseline, "run.sh"), "1", "2"))
	if err != nil {
		return 0, err
	}
	var result struct {
		Seconds float64 `json:"dns_ready_s"`
	}
	out = bytes.TrimSpace(out)
	last := out[bytes.LastIndexByte(out, '\n')+1:]
	if err := json.Unmarshal(last, &result); err != nil || result.Seconds <= 0 {
		return 0, fmt.Errorf("the baseline ended with %q, which has no dns_ready_s", last)
	}
	return result.Seconds, nil
}

// settle keeps one side from paying for what the other wrote.
func settle() { _ = exec.Command("sync").Run() }
