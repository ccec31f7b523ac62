package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/internal/conformance"
)

var testJSON jsonOf[conformance.Report]

func pluginTestCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "run the conformance suite on a plugin, which makes and deletes real resources",
		ArgsUsage: "[FILE.wasm]",
		Description: "Without FILE.wasm, the plugin is the cluster file's. The clusters have random names, and the settings of that file.\n" +
			"Credentials come from where they do for apply. It asks first, unless you point every endpoint at loopback\n" +
			"and the plugin takes no secret but its own.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "endpoint", Usage: "the cloud's base `URL`, or NAME=URL if the plugin has several"},
			&cli.StringSliceFlag{Name: "run", Usage: "run only this `SCENARIO`, such as 05-lifecycle"},
			&cli.IntFlag{Name: "machines", Value: conformance.DefaultMachines, Usage: "grow a cluster to `N` machines, to fill more than a page"},
			&cli.IntFlag{Name: "parallel", Usage: "run `N` cases at once", DefaultText: "1, or several on loopback"},
			yesFlag(), outputFlag(testJSON),
		},
		Action: testPlugin,
	}
}

func testPlugin(c *cli.Context) error {
	switch {
	case c.NArg() > 1:
		return errors.New("only one plugin can be tested; give one .wasm file, and the cluster file with -f")
	case c.Int("machines") < conformance.DefaultMachines:
		return fmt.Errorf("some scenarios need %d machines; give --machines at least that, or choose others with --run", conformance.DefaultMachines)
	case c.IsSet("parallel") && c.Int("parallel") < 1:
		return errors.New("--parallel must be at least 1")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	account, err := conformance.OpenAccount(c.Context, conformance.AccountOptions{
		File: c.String("file"), Module: c.Args().First(), Endpoints: c.StringSlice("endpoint"), Scenarios: c.StringSlice("run"),
		Machines: c.Int("machines"), Parallel: c.Int("parallel"), CLI: self,
	})
	if err != nil {
		return err
	}
	if err := announceTest(c, account); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(c.Context)
	defer cancel()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that has gone, such as head, must not end the run with clusters standing.
	signal.Ignore(syscall.SIGPIPE)
	go func() {
		<-signals
		// A terminal that closes sends this twice, and nobody is there to mean "stop at once".
		signal.Ignore(syscall.SIGHUP)
		signal.Stop(signals)
		cancel()
		fmt.Fprintln(os.Stderr, "Deleting what the suite has made. Press Ctrl-C again to stop at once, and leave it.")
	}()
	report, err := account.Test(ctx, conformance.Progress{
		Began: func(pattern string) {
			fmt.Fprintf(os.Stderr, "If this is killed, run `slipway destroy -f FILE` for each %s.\n", pattern)
		},
		Ended: showResult,
	})
	if err != nil {
		return err
	}
	if wantsJSON(c) {
		err = testJSON.print(report)
	} else {
		_, err = fmt.Print(reportText(report, styleOf(os.Stdout)))
	}
	if err == nil && (report.Failed > 0 || report.Passed == 0 || report.Interrupted || len(report.Left) > 0) {
		return exitStatus(1)
	}
	return err
}

func announceTest(c *cli.Context, account *conformance.Account) error {
	var places []string
	for _, name := range slices.Sorted(maps.Keys(account.Endpoints)) {
		places = append(places, account.Endpoints[name].String())
	}
	where, m := strings.Join(places, ", "), account.Plugin.Manifest
	fmt.Fprintln(os.Stderr, pluginHeading(account.Plugin)+permissionsText(account.Plugin.Permissions, styleOf(os.Stderr)))
	if account.IsFake() {
		fmt.Fprintf(os.Stderr, "Testing %s %s against %s, with those permissions for this run.\n", m.Name, m.Version, where)
		return nil
	}
	fmt.Fprint(os.Stderr, wrap("", "", fmt.Sprintf("This makes and deletes real resources at %s, which may cost money: dozens of clusters whose names start with test-, "+
		"with up to %d machines at a time. The plugin has the permissions above for this run. A faulty one can delete whatever its credential can, so use an account that holds nothing else.",
		where, account.MostMachines())))
	return ask(c, "Test "+m.Name+" there")
}

// showResult leaves what was not run to the report, which has the reasons.
func showResult(result conformance.Result) {
	switch s := styleOf(os.Stderr); result.Status {
	case conformance.Passed:
		fmt.Fprintln(os.Stderr, s.paint(green, "passed"), result.Name)
	case conformance.Failed:
		fmt.Fprintln(os.Stderr, s.paint(red, "FAILED"), result.Name)
	case conformance.NotRun:
	}
}

func reportText(report *conformance.Report, s style) string {
	var notRun, failed, left strings.Builder
	for _, result := range report.Results {
		switch result.Status {
		case conformance.NotRun:
			fmt.Fprintf(&notRun, "%s was not run: %s\n", result.Name, result.Reason)
		case conformance.Failed:
			fmt.Fprintf(&failed, "%s %s: %s\n", s.paint(red, result.Name+" broke the rule"), result.Rule.Name, result.Rule.Text)
			for _, message := range result.Messages {
				fmt.Fprintln(&failed, "  "+strings.ReplaceAll(strings.TrimSpace(message), "\n", "\n  "))
			}
			failed.WriteString("\n")
		case conformance.Passed:
		}
	}
	if len(report.Left) > 0 {
		fmt.Fprintf(&left, "%s\n  %s\n", s.paint(red, "These may be left in the cloud:"), strings.Join(report.Left, "\n  "))
		if strings.Contains(left.String(), "`slipway destroy") {
			left.WriteString("If the plugin is why, first set `provider` in each such file to a mended one, and run `slipway plugin install -f FILE`.\n")
		}
		left.WriteString("\n")
	}
	if report.OwnListOnly {
		notRun.WriteString("The suite cannot follow all of this API's traffic, so it took the plugin's word for what exists. Look in the cloud for names that start with test-.\n")
	}
	if notRun.Len() > 0 {
		notRun.WriteString("\n")
	}
	return fmt.Sprintf("\n%s%s%s%d passed, %d failed, %d not run.\n", &notRun, &failed, &left, report.Passed, report.Failed, report.NotRun)
}
