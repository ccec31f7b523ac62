// Package conformancetest runs the conformance suite under go test.
package conformancetest

import (
	"testing"

	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/testcli"
)

// Run takes a built-in plugin through the suite, with each scenario as a subtest.
// With -short it runs a sample.
func Run(t *testing.T, provider conformance.Provider) {
	t.Helper()
	suite := Suite(t, provider)
	suite.Sample = testing.Short()
	suite.Run(t.Context(), reporter{t})
}

// Suite prepares the suite for a built-in plugin. The CLI is the one that
// SLIPWAY_BIN names, or else is built now.
func Suite(t *testing.T, provider conformance.Provider) conformance.Suite {
	t.Helper()
	module, err := builtin.Plugin(provider.Name)
	if err != nil {
		t.Fatal(err)
	}
	return conformance.Suite{Provider: provider, Module: module, CLI: testcli.Path(t), Dir: t.TempDir()}
}

type reporter struct{ *testing.T }

func (r reporter) Run(name string, run func(conformance.Reporter)) {
	r.T.Run(name, func(t *testing.T) { run(reporter{t}) })
}
