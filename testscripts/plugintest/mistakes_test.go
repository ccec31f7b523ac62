//go:build unix

package plugintest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
)

// mistake is the scaffold's provider, broken on purpose.
type mistake struct {
	name   string
	edits  []edit
	expect func(*author)
}

type edit struct{ file, old, new string }

var mistakes = []mistake{
	{"reads only the first page", []edit{{"server.go", "page.Next = next", "_ = next"}}, func(a *author) {
		a.test(1, `(?s)04-kill was not run: 05-lifecycle must pass first.*05-lifecycle/default broke the rule all-pages: .*is on none of the pages`)
	}},
	{"forgets the owner tag", []edit{{"server.go", "sdk.Labels(w.Cluster, w.Name)", "w.Cluster.Tags"}},
		breaks("05-lifecycle", "owner-tag", `POST /v1/servers made without the cluster's ID`)},
	{"never converges", []edit{{"server.go", "Tags: s.Labels}", `Tags: map[string]string{"team": "Other"}}`}},
		breaks("05-lifecycle", "converges", `would update the server test-\w+-cp-\w+: its tags is observed as {"team":"Other"}`)},
	// The plugin then lists nothing, so only the traffic can tell.
	{"disowns in place of deleting", []edit{
		{"api.go", `api.JSON("DELETE", pathOf(collection, id), nil, nil)`, `api.JSON("PATCH", pathOf(collection, id), map[string]any{"labels": struct{}{}}, nil)`},
	}, breaks("05-lifecycle", "destroys-all", `(?s)these are left:.*/v1/servers/`)},
	{"gives no host key, and may not delete a network", []edit{
		{"server.go", "w.Access.UserData", `""`},
		{"main.go", `"DELETE"}, Path: "/networks/*"`, `}, Path: "/networks/*"`},
	}, func(a *author) {
		report := a.test(1, `(?s)broke the rule keeps-secrets: .*no request gave a machine its host key.*may be left.*to a mended one`, "--run", "12-user-data")
		command := regexp.MustCompile("`slipway destroy --id (\\w+) -f (.*)`").FindStringSubmatch(report)
		mended, err := filepath.Abs(fixture)
		check(a.t, err)
		text, err := os.ReadFile(command[2])
		check(a.t, err)
		check(a.t, os.WriteFile(command[2], regexp.MustCompile(`(?m)^provider = .*`).ReplaceAllLiteral(text, []byte("provider = '"+mended+"'")), 0o600))
		a.run(0, "", "plugin", "install", "--yes", "-f", command[2])
		a.run(0, "is destroyed", "destroy", "--yes", "--id", command[1], "-f", command[2])
		check(a.t, os.RemoveAll(filepath.Join(a.dir, "tmp")))
	}},
	{"claims what is another's", []edit{
		{"network.go", "labelled(cluster)", "nil"},
		{"network.go", "sdk.Classify(cluster, n.Labels)", "(sdk.Owner{Name: n.Name, Class: abi.ClassManaged}), true"},
		{"api.go", `if cursor != "" {`, `if cursor != "" && query != nil {`},
		{"main.go", "ACME_ENDPOINT", "ACME_URL"},
	}, func(a *author) {
		// The manifest may have named any variable, so loopback is no reason not to ask.
		a.test(1, `(?s)ACME_TOKEN.*makes and deletes real resources at http://127.*pass --yes`)
		a.test(1, `(?s)nothing was changed.*network/prod.*rule owner-tag`, "--yes")
		if n := a.writes.Load(); n > 0 {
			a.t.Errorf("there were %d writes", n)
		}
	}},
}

func breaks(scenario, rule, evidence string) func(*author) {
	return func(a *author) {
		report := a.report(1, "--run", scenario)
		got := report.Results[0]
		if got.Status != conformance.Failed || got.Rule.Name != rule || !regexp.MustCompile(evidence).MatchString(strings.Join(got.Messages, "\n")) || len(report.Left) > 0 {
			a.t.Errorf("want the rule %s and %q, got %+v, with %q left", rule, evidence, got, report.Left)
		}
	}
}

func (m mistake) build(t *testing.T) string {
	source, err := filepath.Abs("../../internal/scaffold/acme")
	check(t, err)
	_, err = os.ReadDir(source) // go test reuses a result until what the test itself opened changes
	check(t, err)
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range m.edits {
		from, to := filepath.Join(source, e.file), filepath.Join(dir, e.file)
		if replace[from] != "" {
			from = to
		} else {
			replace[from] = to
		}
		text, err := os.ReadFile(from)
		if check(t, err); !strings.Contains(string(text), e.old) {
			t.Fatalf("%s no longer has %q", e.file, e.old)
		}
		check(t, os.WriteFile(to, []byte(strings.ReplaceAll(string(text), e.old, e.new)), 0o644))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(t, err)
	overlayFile, out := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "plugin.wasm")
	check(t, os.WriteFile(overlayFile, overlay, 0o644))
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-buildmode=c-shared", "-overlay", overlayFile, "-o", out, ".")
	cmd.Dir, cmd.Env, cmd.Stderr = source, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"), t.Output()
	check(t, cmd.Run())
	return out
}
