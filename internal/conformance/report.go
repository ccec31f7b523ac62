package conformance

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/slipway/slipway/abi"
)

// Report is the outcome of [Account.Test].
type Report struct {
	Plugin  string   `json:"plugin"`
	Version string   `json:"version"`
	Passed  int      `json:"passed"`
	Failed  int      `json:"failed"`
	NotRun  int      `json:"not_run"`
	Results []Result `json:"results"`
	// Left describes what may still be in the cloud.
	Left        []string `json:"left"`
	Interrupted bool     `json:"interrupted"`
	// OwnListOnly says that in some case the traffic did not tell all, so that the plugin was its own witness.
	OwnListOnly bool `json:"own_list_only"`

	mu sync.Mutex
}

// Status is how a case ended.
type Status string

// The ways in which a case ends.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	NotRun Status = "not_run"
)

// Result is that of a scenario, or of one of its cases, as in "04-kill/write-02".
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Reason says why it was not run.
	Reason string `json:"reason,omitempty"`
	// Rule is the one that was broken, and Messages are the evidence.
	Rule     Requirement `json:"rule,omitzero"`
	Messages []string    `json:"messages,omitempty"`
}

func (r Result) scenario() string {
	name, _, _ := strings.Cut(r.Name, "/")
	return name
}

func (r *Report) finish(manifest abi.Manifest, interrupted bool) {
	r.Plugin, r.Version, r.Interrupted = manifest.Name, manifest.Version, interrupted
	slices.SortFunc(r.Results, func(a, b Result) int { return strings.Compare(a.Name, b.Name) })
}

// testCase is the [Reporter] that fills in a [Report].
type testCase struct {
	ctx      context.Context
	report   *Report
	secrets  []string
	progress func(Result)

	// The report's lock guards these.
	result   Result
	hasCases bool
}

func newCase(ctx context.Context, report *Report, secrets []string, progress func(Result)) *testCase {
	return &testCase{ctx: ctx, report: report, secrets: secrets, progress: progress}
}

func (c *testCase) locked(f func()) {
	c.report.mu.Lock()
	defer c.report.mu.Unlock()
	f()
}

func (c *testCase) Run(name string, run func(Reporter)) {
	inner := newCase(c.ctx, c.report, c.secrets, c.progress)
	c.locked(func() {
		c.hasCases = true
		inner.result = Result{Name: strings.TrimPrefix(c.result.Name+"/"+name, "/"), Status: Passed}
	})
	shielded(func() { run(inner) })
	c.locked(inner.end)
}

func (c *testCase) end() {
	switch c.result.Status {
	case Passed:
		if c.hasCases {
			return
		}
		c.report.Passed++
	case Failed:
		if c.result.Rule == (Requirement{}) {
			c.result.Rule = rules[c.result.scenario()]
		}
		c.report.Failed++
	case NotRun:
		c.report.NotRun++
	}
	c.report.Results = append(c.report.Results, c.result)
	if c.progress != nil {
		c.progress(c.result)
	}
}

func (c *testCase) Logf(string, ...any) {}

// Errorf does not blame the plugin for what an interruption does.
func (c *testCase) Errorf(format string, args ...any) {
	c.locked(func() {
		if c.ctx.Err() == nil {
			c.result.Status, c.result.Reason = Failed, ""
			c.result.Messages = append(c.result.Messages, c.printable(fmt.Sprintf(format, args...)))
		} else if c.result.Status == Passed {
			c.result.Status, c.result.Reason = NotRun, "the suite was interrupted"
		}
	})
}

func (c *testCase) Fatalf(format string, args ...any) {
	c.Errorf(format, args...)
	runtime.Goexit()
}

func (c *testCase) Skipf(format string, args ...any) {
	c.locked(func() {
		if c.result.Status == Passed {
			c.result.Status, c.result.Reason = NotRun, fmt.Sprintf(format, args...)
		}
	})
	runtime.Goexit()
}

func (c *testCase) failed() (failed bool) {
	c.locked(func() { failed = c.result.Status == Failed })
	return failed
}

func (c *testCase) broke(rule Requirement) { c.locked(func() { c.result.Rule = rule }) }

// explain puts the cause of a failure before its symptoms.
func (c *testCase) explain(rule Requirement, evidence string) {
	c.locked(func() {
		c.result.Rule, c.result.Messages = rule, slices.Insert(c.result.Messages, 0, c.printable(evidence))
	})
}

// leave reports what may be left in the cloud.
func (c *testCase) leave(lines []string) {
	c.locked(func() {
		for _, line := range lines {
			c.report.Left = append(c.report.Left, c.printable(line))
		}
	})
}

// printable masks credentials and escapes what could steer a terminal, since messages quote the traffic.
func (c *testCase) printable(text string) string {
	for _, secret := range c.secrets {
		if len(secret) >= shortestCanary {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
