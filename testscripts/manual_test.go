//go:build unix

package testscripts

import (
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/manual"
)

func init() { commands["validate-manual"] = command(0, validateManual) }

type manualKey struct{}

// validate-manual validates the manual's cluster files, but for those that a plugin's own scripts do.
func validateManual(ts *testscript.TestScript, _ []string) {
	for provider, files := range manual.ClusterFiles(ts.Value(manualKey{}).([]manual.Passage)) {
		if _, err := os.Stat("../plugins/" + provider + "/script_test.go"); err == nil {
			continue
		}
		for _, file := range files {
			ts.Check(os.WriteFile(ts.MkAbs("cluster.toml"), []byte(file.Text), 0o644))
			if err := ts.Exec("slipway", "validate"); err != nil {
				ts.Fatalf("%s: %v", file.Place, err)
			}
		}
	}
}
