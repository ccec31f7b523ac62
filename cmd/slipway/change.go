package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/slipway/slipway/host"
)

var (
	phases   = []string{string(host.PhaseInfra), string(host.PhaseKubernetes), string(host.PhaseAddons)}
	planJSON jsonOf[host.Plan]
)

func planFlags() []cli.Flag {
	return []cli.Flag{
		untilFlag("stop after", phases...),
		&cli.BoolFlag{Name: "new", Usage: "make a new cluster although an earlier one is in sight", DisableDefaultText: true},
	}
}

func planOptions(c *cli.Context) host.PlanOptions {
	return host.PlanOptions{Until: host.Phase(c.String("until")), New: c.Bool("new")}
}

func yesFlag() cli.Flag {
	return &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first", DisableDefaultText: true}
}

func waitFlag() cli.Flag {
	return waitFlagFor("give a machine this `DURATION` to answer, and a node to run a pod")
}

func waitFlagFor(usage string) cli.Flag {
	return &cli.DurationFlag{
		Name: "wait", Value: host.DefaultWait, Usage: usage,
		Action: func(_ *cli.Context, wait time.Duration) error {
			if wait <= 0 {
				return errors.New("--wait must be longer than zero, such as 10m")
			}
			return nil
		},
	}
}

func planCommand() *cli.Command {
	output := formatFlag("json", "dot")
	output.reports = []jsonReport{planJSON}
	return &cli.Command{
		Name:        "plan",
		Usage:       "show what apply would change",
		Description: "It takes no lock. With the state in a folder, it needs the key only to see drift in Kubernetes.",
		Flags: append(planFlags(), output,
			&cli.StringFlag{Name: "out", Usage: "save the plan to `FILE`, for apply --plan", TakesFile: true},
			&cli.BoolFlag{Name: "detailed-exitcode", Usage: "exit with 2 if there are changes", DisableDefaultText: true}),
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			plan, err := cluster.Plan(c.Context, planOptions(c))
			if err == nil && c.IsSet("out") {
				err = plan.WriteFile(c.String("out"))
			}
			if err != nil {
				return err
			}
			switch c.String("output") {
			case "json":
				err = planJSON.print(plan)
			case "dot":
				_, err = fmt.Print(planDot(cluster.Name(), plan))
			default:
				_, err = fmt.Print(planText(plan, styleOf(os.Stdout)))
			}
			if err == nil && c.Bool("detailed-exitcode") && len(plan.Changes) > 0 {
				return exitStatus(2)
			}
			return err
		}),
	}
}

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:        "apply",
		Usage:       "create the cluster, or bring it in line with its file",
		Description: "It scales, rolls, upgrades and repairs drift.",
		Flags: append(planFlags(), yesFlag(), outputFlag(planJSON),
			&cli.StringFlag{Name: "plan", Usage: "follow the plan saved in `FILE`, or refuse if it is stale", TakesFile: true},
			waitFlag()),
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			saved, err := savedPlan(c)
			if err != nil {
				return err
			}
			run := newChange(c, progress, "Apply these changes to "+cluster.Name())
			plan, err := cluster.Apply(run.ctx, host.ApplyOptions{PlanOptions: planOptions(c), ChangeOptions: run.options(), Plan: saved})
			return run.finish(plan, err, func(took time.Duration) string {
				if plan.Until() == host.PhaseInfra {
					return fmt.Sprintf("The infrastructure of %s is ready, after %s.", cluster.Name(), took)
				}
				endpoint, _ := cluster.Endpoint(c.Context)
				return fmt.Sprintf("%s is ready at %s, after %s. `slipway kubeconfig` gives you access.", cluster.Name(), endpoint, took)
			})
		}),
	}
}

func savedPlan(c *cli.Context) (*host.Plan, error) {
	switch {
	case !c.IsSet("plan"):
		return nil, nil
	case c.IsSet("until") || c.IsSet("new"):
		return nil, errors.New("a saved plan has its own --until and --new; give them to `slipway plan`, and leave them out here")
	}
	return host.ReadPlan(c.String("plan"))
}

func destroyCommand() *cli.Command {
	return &cli.Command{
		Name:        "destroy",
		Usage:       "delete all that the cluster owns",
		Description: "The state goes last, and the backups stay. With the state in a folder, or with --id, it needs no key.",
		Flags: []cli.Flag{
			yesFlag(), outputFlag(planJSON),
			&cli.StringFlag{Name: "id", Usage: "the `ID` of a cluster whose state is lost"},
			&cli.BoolFlag{Name: "delete-volumes", Usage: "delete its volumes too, with the data on them", DisableDefaultText: true},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			run := newChange(c, progress, "Destroy "+cluster.Name()+" and all data in it")
			plan, err := cluster.Destroy(run.ctx, host.DestroyOptions{ID: c.String("id"), DeleteVolumes: c.Bool("delete-volumes"), Confirm: run.confirm, Stop: run.stop})
			return run.finish(plan, err, func(took time.Duration) string {
				return fmt.Sprintf("%s is destroyed, after %s.", cluster.Name(), took)
			})
		}),
	}
}

// change is the dialogue around a command that changes things.
type change struct {
	cli      *cli.Context
	progress *progress
	question string
	began    time.Time

	ctx    context.Context
	cancel context.CancelFunc
	stop   chan struct{}
	// stopping is held from the closing of stop until its notice is shown, which a quick end would otherwise outrun.
	stopping sync.Mutex
	// early gets the signals that come before the work has begun.
	early chan os.Signal
}

var errInterrupted = errors.New("interrupted; nothing is lost: run the same command again to go on")

func newChange(c *cli.Context, progress *progress, question string) *change {
	run := &change{cli: c, progress: progress, question: question, stop: make(chan struct{})}
	ctx, cancel := context.WithCancelCause(c.Context)
	run.ctx, run.cancel, run.early = ctx, func() { cancel(nil) }, make(chan os.Signal, 1)
	// To die at once would leave a lease, which the next command would have to wait out.
	signal.Notify(run.early, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(run.early)
		select {
		case <-run.early:
			cancel(errInterrupted)
		case <-ctx.Done():
		}
	}()
	return run
}

// options are for a command that has a [waitFlag].
func (r *change) options() host.ChangeOptions {
	return host.ChangeOptions{Confirm: r.confirm, Stop: r.stop, Wait: r.cli.Duration("wait")}
}

func (r *change) confirm(plan *host.Plan) error {
	out := os.Stdout
	if wantsJSON(r.cli) {
		out = os.Stderr
	}
	_, _ = fmt.Fprint(out, planText(plan, styleOf(out)))
	if len(plan.Changes) == 0 {
		r.progress.mute()
	} else if err := r.ask(); err != nil {
		return err
	}
	r.catchSignals()
	return nil
}

// ask gives up on the answer if the command is interrupted.
func (r *change) ask() error {
	answer := make(chan error, 1)
	go func() { answer <- ask(r.cli, r.question) }()
	select {
	case err := <-answer:
		return cmp.Or(context.Cause(r.ctx), err)
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

func ask(c *cli.Context, question string) error {
	if c.Bool("yes") {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("nothing was changed, since there is no terminal on which to ask; pass --yes to go ahead")
	}
	fmt.Fprintf(os.Stderr, "\n%s? [y/N] ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed, since the answer was not yes")
	}
	return nil
}

// catchSignals marks the start of the work. Before it, Ctrl-C stops the command at once.
func (r *change) catchSignals() {
	r.began = time.Now()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Stop(r.early)
	go func() {
		<-signals
		r.stopping.Lock()
		close(r.stop)
		r.progress.show(host.Event{Kind: host.EventNotice, Message: "Stopping once the work in flight has ended. Press Ctrl-C again to stop at once."})
		r.stopping.Unlock()
		<-signals
		signal.Stop(signals)
		r.cancel()
	}()
}

// end is given the command's error, and returns the one to show.
func (r *change) end(err error) error {
	r.cancel()
	r.stopping.Lock()
	r.progress.end()
	r.stopping.Unlock()
	if err != nil && errors.Is(context.Cause(r.ctx), errInterrupted) {
		return errInterrupted
	}
	return err
}

func (r *change) finish(plan *host.Plan, err error, summary func(took time.Duration) string) error {
	switch err = r.end(err); {
	case err != nil:
		return err
	case wantsJSON(r.cli):
		return planJSON.print(plan)
	case len(plan.Changes) > 0:
		fmt.Println(summary(time.Since(r.began).Round(100 * time.Millisecond)))
	}
	return nil
}
