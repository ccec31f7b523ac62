package conformance

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"
	"sync"

	"filippo.io/age"

	"github.com/slipway/slipway/abi"
)

// Reporter takes the outcome of one scenario or case. Its methods are as in
// package testing: Fatalf and Skipf do not return, and Run, which is called from
// many goroutines at once, returns when the case has ended or been left out.
type Reporter interface {
	Run(name string, run func(Reporter))
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Suite is a provider and what is needed to try it.
type Suite struct {
	Provider Provider
	// Module is the plugin, and CLI the absolute path of a slipway that can run it.
	Module []byte
	CLI    string
	// Dir is a folder for the suite's files. Suites that share it share compiled code.
	Dir string
	// Sample runs only a part of the [slow] scenarios, and of the cases that strike one write or change one field.
	Sample bool
}

type scenario struct {
	name string
	run  func(*session, Reporter)
}

// scenarios are named after their row in docs/conformance.md. The scenarios of a
// wave run at once. Those that race a lagging list have the processors to
// themselves, since a slow start would let the lag pass unseen.
var scenarios = [][]scenario{{
	{"10-hundred-machines", hundredMachines},
	{"10-throttling", throttling},
	{"01-sweep", sweep},
	{"01-blocker", blocker},
	{"02-neighbours", neighboursOn(Default)},
	{"02-shared-network", neighboursOn(Shared)},
	{"04-kill", killApply},
	{"04-kill-destroy", killDestroy},
	{"04-dropped-replies", droppedReplies},
	{"04-server-errors", serverErrors},
	{"05-lifecycle", shuffledLifecycle},
	{"11-quota", quota},
	{"11-unknown-type", unknownType},
	{"11-credentials", badCredentials},
	{"12-user-data", userData},
	{"13-canaries", canaries},
	{"15-ccm", ccmContract},
	{"19-pages", pagedLifecycle},
	{"22-foreign-tag", foreignTag},
	{"22-foreign-rule", foreignRule},
	{"drift", drift},
	{"offline", offline},
	{"roll", roll},
	{"shrink", shrink},
	{"size", size},
}, {
	{"21-lag", lag},
}}

// slow are the scenarios that take most of a run's time.
var slow = []string{
	"04-kill-destroy", "04-dropped-replies", "04-server-errors", "10-hundred-machines", "10-throttling", "21-lag", "drift", "roll", "shrink",
}

// chosen returns the scenarios of a wave that this run includes.
func (s Suite) chosen(wave []scenario) []scenario {
	return slices.DeleteFunc(slices.Clone(wave), func(c scenario) bool {
		return slices.Contains(slow, c.name) && !slices.Contains(sample(s, slow), c.name)
	})
}

// session is one run of a suite.
type session struct {
	Suite
	ctx      context.Context
	manifest abi.Manifest
	// key is the age key of every cluster, so that the suite knows their secrets.
	key *age.X25519Identity
	// slots bounds the trials at work. Most wait more than they compute.
	slots chan struct{}
	// references maps a [Variant] to its [reference].
	references sync.Map
	// account is set if the cloud is an author's, and no simulator.
	account *Account
}

// Run takes the provider through every scenario.
func (s Suite) Run(ctx context.Context, r Reporter) {
	run := &session{Suite: s, ctx: ctx, slots: make(chan struct{}, min(6*runtime.GOMAXPROCS(0), 32))}
	if err := run.prepare(); err != nil {
		r.Fatalf("%v", err)
	}
	// The first command compiles the plugin for all that follow.
	run.try(r, Options{}, func(t *trial) { t.cluster("warm", Default).must("validate") })
	for _, wave := range scenarios {
		each(r, s.chosen(wave), func(c scenario) string { return c.name }, func(r Reporter, c scenario) {
			if reason, ok := s.Provider.Inapplicable[c.name]; ok {
				r.Skipf("does not apply: %s", reason)
			}
			c.run(run, r)
		})
	}
}

func (s *session) prepare() (err error) {
	for _, name := range slices.Sorted(maps.Keys(s.Provider.Inapplicable)) {
		known := slices.ContainsFunc(slices.Concat(scenarios...), func(c scenario) bool { return c.name == name })
		if !known || s.Provider.Inapplicable[name] == "" {
			return fmt.Errorf("%q is declared inapplicable; give the name of a scenario, and a reason", name)
		}
	}
	if s.key, err = age.GenerateX25519Identity(); err != nil {
		return err
	}
	s.manifest, err = describe(s.ctx, s.Module)
	return err
}

func (s *session) variants() []Variant {
	return append([]Variant{Default}, slices.DeleteFunc(slices.Clone(s.Provider.Variants), func(v Variant) bool { return v == Default })...)
}

// richest is the variant that has the most kinds of write.
func (s *session) richest() Variant {
	if slices.Contains(s.Provider.Variants, Private) {
		return Private
	}
	return Default
}

func (s *session) supports(key abi.CommonKey) bool { return slices.Contains(s.manifest.Supports, key) }

// eachVariant runs a trial for each variant.
func (s *session) eachVariant(r Reporter, options Options, run func(*trial, Variant)) {
	each(r, s.variants(), func(v Variant) string { return string(v) }, func(r Reporter, v Variant) {
		s.try(r, options, func(t *trial) { run(t, v) })
	})
}

// sampleStep is how many cases there are for each that [Suite.Sample] runs.
const sampleStep = 6

// sample returns the items to try. The module decides where a sample starts, so a run
// can be repeated, and a plugin that changes meets other cases.
func sample[T any](s Suite, items []T) (some []T) {
	if !s.Sample || len(items) == 0 {
		return items
	}
	for i := int(crc32.ChecksumIEEE(s.Module) % uint32(min(sampleStep, len(items)))); i < len(items); i += sampleStep {
		some = append(some, items[i])
	}
	return some
}

// cases runs named trials.
func (s *session) cases(r Reporter, options Options, cases map[string]func(*trial)) {
	each(r, slices.Sorted(maps.Keys(cases)), func(name string) string { return name }, func(r Reporter, name string) {
		s.try(r, options, cases[name])
	})
}

// each runs a case for each item, all at once.
func each[T any](r Reporter, items []T, name func(T) string, run func(Reporter, T)) {
	var group sync.WaitGroup
	for _, item := range items {
		group.Go(func() { r.Run(name(item), func(r Reporter) { run(r, item) }) })
	}
	group.Wait()
}
