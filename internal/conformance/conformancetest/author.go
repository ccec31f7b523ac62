package conformancetest

import (
	"encoding/json"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
)

// RunAsAuthor gives a built-in plugin's module to `slipway plugin test`, which cannot see into
// the simulator. Each scenario must pass, and the simulator must end as it began.
func RunAsAuthor(t *testing.T, provider conformance.Provider, scenarios ...string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	suite := Suite(t, provider)
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	url := "http://" + server.Listener.Addr().String()
	cloud, err := provider.New(conformance.Options{URL: url})
	check(err)
	server.Config.Handler = cloud
	server.Start()
	before := len(cloud.Inventory())

	file, err := cloud.File(conformance.Default)
	check(err)
	check(os.WriteFile(filepath.Join(suite.Dir, "cluster.toml"), []byte("name = 'prod'\nprovider = './plugin.wasm'\n"+file), 0o600))
	check(os.WriteFile(filepath.Join(suite.Dir, "plugin.wasm"), suite.Module, 0o600))
	variables := map[string]string{"HOME": suite.Dir, "TMPDIR": suite.Dir, "AWS_EC2_METADATA_DISABLED": "true"}
	maps.Copy(variables, cloud.Env())
	maps.Copy(variables, provider.Credentials)
	for name, content := range provider.CredentialFiles {
		variables[name] = filepath.Join(suite.Dir, name)
		check(os.WriteFile(variables[name], []byte(content(provider.Credentials[name], url)), 0o600))
	}

	cmd := exec.CommandContext(t.Context(), suite.CLI, "plugin", "test", "--yes", "--parallel", "1", "-o", "json")
	for _, name := range scenarios {
		cmd.Args = append(cmd.Args, "--run", name)
	}
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = suite.Dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v:\n%s%s", err, stderr.String(), out)
	}
	var report conformance.Report
	check(json.Unmarshal(out, &report))
	for _, name := range scenarios {
		if !slices.ContainsFunc(report.Results, func(r conformance.Result) bool {
			return strings.HasPrefix(r.Name, name) && r.Status == conformance.Passed
		}) {
			t.Errorf("%s did not pass:\n%s", name, out)
		}
	}
	if after := cloud.Inventory(); len(after) != before {
		t.Errorf("the cloud had %d resources, and now has %v", before, after)
	}
}
