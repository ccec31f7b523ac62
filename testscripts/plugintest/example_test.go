//go:build unix && e2e

package plugintest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestE2EAssemblyScript builds the example as it is today, outside the checkout. It needs npm.
func TestE2EAssemblyScript(t *testing.T) {
	dir, example := t.TempDir(), os.DirFS("../../examples/assemblyscript")
	source, err := fs.Sub(example, "src")
	check(t, err)
	check(t, os.CopyFS(filepath.Join(dir, "src"), source))
	for _, name := range []string{"package.json", "package-lock.json"} {
		text, err := fs.ReadFile(example, name)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	for _, args := range [][]string{{"ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"}, {"run", "build"}} {
		cmd := exec.CommandContext(t.Context(), "npm", args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, t.Output(), t.Output()
		check(t, cmd.Run())
	}
	newBench(t).author(t, filepath.Join(dir, "plugin.wasm")).requirePasses()
}
