//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/bundle"
)

func init() { commands["bundle-chart"] = cmdBundleChart }

// bundle-chart FROM VERSION FOLDER packs a folder into a copy of the bundle, as the
// chart that came from there, and points $SLIPWAY_BUNDLE at that copy.
func cmdBundleChart(ts *testscript.TestScript, _ bool, args []string) {
	original, dir := ts.Getenv("SLIPWAY_BUNDLE"), ts.MkAbs("bundle")
	manifest, err := bundle.Read(original)
	ts.Check(err)
	chart := bundle.File{Kind: bundle.Chart, Name: path.Base(args[0]), From: args[0], Version: args[1], Path: "chart.tgz"}
	if ts.Exec("cp", "--recursive", "--link", original, dir) != nil { // the two are on different file systems
		ts.Check(os.RemoveAll(dir))
		ts.Check(ts.Exec("cp", "--recursive", original, dir))
	}
	ts.Check(os.Remove(filepath.Join(dir, bundle.ManifestName)))
	ts.Check(ts.Exec("tar", "-czf", filepath.Join(dir, chart.Path), args[2]))
	chart.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(ts.ReadFile(filepath.Join(dir, chart.Path)))))
	manifest.Files = append(manifest.Files, chart)
	data, err := json.Marshal(manifest)
	ts.Check(err)
	ts.Check(os.WriteFile(filepath.Join(dir, bundle.ManifestName), data, 0o644))
	ts.Setenv("SLIPWAY_BUNDLE", dir)
}
