package architecture

import (
	"go/ast"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ambient are the names through which code, or a library, sees this process's variables, files and network.
var ambient = regexp.MustCompile(`^(` + strings.Join([]string{
	`os\.(Getenv|LookupEnv|Environ|ExpandEnv|Getwd|User\w+Dir|Open|OpenFile|OpenRoot|OpenInRoot|ReadFile|ReadDir|Readlink|Stat|Lstat|DirFS)`,
	`filepath\.(Abs|Glob|Walk|WalkDir|EvalSymlinks)`,
	`exec\.(Command|CommandContext|LookPath)`,
	`(net|tls|ssh)\.Dial\w*`,
	`http\.(Get|Head|Post|PostForm|DefaultClient|DefaultTransport|ProxyFromEnvironment|Transport)`,
	`config\.Load\w+Config\w*`,
	`clouds\.Parse`,
	`google\.(FindDefault\w+|Default\w+|ComputeTokenSource)`,
	`azidentity\.New(Default|Environment|ManagedIdentity|WorkloadIdentity|Azure)\w+`,
	`clientcmd\.(NewDefault\w+|ClientConfigLoadingRules|LoadFromFile|BuildConfig\w+)`,
	`rest\.InClusterConfig`,
	`credentials\.NewStore\w*`,
	`outside\.Computer`,
}, "|") + `)$`)

// tenantPackages run in a controller, on what a tenant wrote.
var tenantPackages = []string{
	"addons", "capability", "ccm", "chart", "cloud", "cni", "credential", "lifecycle", "node", "node/recipe", "oci", "plan", "provision", "roster", "spec", "tenant",
}

// reviewed has, by file, the uses that no tenant's text leads to, or that are guarded where they stand.
var reviewed = map[string]string{
	// Only for this computer's own user, behind World.IsComputer.
	"credential/aws.go":                "config.LoadDefaultConfig outside.Computer",
	"credential/azure_source.go":       "azidentity.NewAzureCLICredential azidentity.NewManagedIdentityCredential exec.LookPath outside.Computer",
	"credential/google_source.go":      "google.ComputeTokenSource",
	"credential/keystone_entry.go":     "clouds.Parse",
	"credential/kubeconfig_context.go": "clientcmd.ClientConfigLoadingRules",
	"credential/tool.go":               "os.UserConfigDir os.UserHomeDir outside.Computer",
	"node/identity.go":                 "net.Dial outside.Computer",
	"oci/client.go":                    "outside.Computer",
	"oci/login.go":                     "credentials.NewStore",
	"chart/folder.go":                  "os.Open os.ReadDir os.ReadFile os.Stat",
	// The CLI's own file, and its terminal.
	"spec/file.go":  "filepath.Abs os.ReadDir os.Stat os.UserHomeDir outside.Computer",
	"spec/load.go":  "filepath.Abs outside.Computer",
	"node/shell.go": "os.Getenv",
	// Paths that the host chose, in its cache, its bundle or the state's folder.
	"chart/chart.go":       "os.ReadFile",
	"node/outbox.go":       "os.Open",
	"capability/folder.go": "os.OpenRoot",
	// Given to World.Guard.
	"capability/transport.go": "http.Transport",
	"oci/transport.go":        "http.Transport",
}

// A tenant's cluster must get its variables, files and connections from its outside.World.
func TestTenantsSeeOnlyTheirWorld(t *testing.T) {
	seen := map[string]bool{}
	for name, file := range sources(t) {
		name = strings.TrimPrefix(name, "host/internal/")
		if !slices.Contains(tenantPackages, path.Dir(name)) {
			continue
		}
		seen[path.Dir(name)] = true
		var uses []string
		ast.Inspect(file, func(node ast.Node) bool {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if from, ok := selector.X.(*ast.Ident); ok && ambient.MatchString(from.Name+"."+selector.Sel.Name) {
					uses = append(uses, from.Name+"."+selector.Sel.Name)
				}
			}
			return true
		})
		slices.Sort(uses)
		if got := strings.Join(slices.Compact(uses), " "); got != reviewed[name] {
			t.Errorf("%s uses %q, and was reviewed with %q; go through the cluster's outside.World, or record here why no tenant gets there", name, got, reviewed[name])
		}
	}
	if len(seen) != len(tenantPackages) {
		t.Errorf("found only the packages %v", seen)
	}
}
