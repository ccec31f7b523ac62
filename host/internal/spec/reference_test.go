package spec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/compat"
)

// The reader's keys are those that its code asks for, so they are found by trying it: an empty table
// makes it ask for that table's keys, and a value makes it say whether the provider lacks that key.

// unlocking has the settings without which some tables are not read.
const unlocking = `name = "prod"
provider = "any"
network.cni = "cilium"
ccm.placement = "hosted"
`

// explainedIn has the page for a key, or else for the nearest table that holds it.
var explainedIn = map[string]string{
	"": "cluster-file.md", "addons": "addons.md", "ccm": "ccm.md", "csi": "storage.md", "kubeadm": "upgrades.md",
	"node": "node-settings.md", "proxy": "proxy.md", "registries": "proxy.md", "network.cni_chart": "networks.md",
	"ssh": "baremetal.md", "POOL.hosts": "baremetal.md", "api.kube_vip": "kube-vip.md",
	"network.bastion.address": "baremetal.md", "network.bastion.user": "baremetal.md", "network.bastion.port": "baremetal.md", "network.bastion.key": "baremetal.md",
}

const (
	anyName = "NAME"
	anyItem = "[]"
)

// planted returns data with leaf at the end of path.
func planted(data any, path []string, leaf any) any {
	if len(path) == 0 {
		if _, isTable := data.(map[string]any); isTable && leaf == nil {
			return data
		} else if leaf == nil {
			return map[string]any{}
		}
		return leaf
	}
	if path[0] == anyItem {
		return []any{planted(nil, path[1:], leaf)}
	}
	old, _ := data.(map[string]any)
	members, name := map[string]any{}, strings.ToLower(path[0])
	maps.Copy(members, old)
	members[name] = planted(old[name], path[1:], leaf)
	return members
}

func dotted(path []string) string {
	return strings.ReplaceAll(strings.Join(path, "."), "."+anyItem, anyItem)
}

type prober struct {
	t        *testing.T
	manifest abi.Manifest
	base     map[string]any
	// taken has each key that the provider does not refuse.
	taken map[string]bool
}

// read plants leaf, or with nil a table, and returns the reader and its name for that place.
func (p prober) read(path []string, leaf any) (*reader, string) {
	r := &reader{world: outside.Computer(), dir: ".", faulty: map[string]bool{}}
	top := value{r: r, data: planted(p.base, path, leaf)}.table()
	_, _ = r.load(p.t.Context(), top, &Cluster{world: r.world}, func(context.Context, string) (Plugin, error) { return testPlugin{manifest: p.manifest}, nil })
	return r, strings.NewReplacer(anyItem, "[0]", anyName, "name").Replace(dotted(path))
}

// walk reports whether path is a table with fixed keys.
func (p prober) walk(path []string) bool {
	r, key := p.read(path, nil)
	at := slices.IndexFunc(r.tables, func(t *table) bool { return t.key == key && t.members != nil })
	if at < 0 {
		return false
	}
	for _, name := range r.tables[at].known {
		inner := append(slices.Clone(path), name)
		r, key := p.read(inner, true)
		if slices.ContainsFunc(r.problems, func(problem Problem) bool {
			return problem.Key == key && strings.HasPrefix(problem.Message, "the "+p.manifest.Name+" provider ")
		}) {
			continue
		}
		p.taken[dotted(inner)] = true
		_ = name == "cloud" || p.walk(append(inner, anyItem)) || p.walk(inner) || p.walk(append(inner, anyName))
	}
	return true
}

// providerNames are those that a user writes in [lifecycle], in [endpoints] and in the environment.
func providerNames(m abi.Manifest) (promised []string) {
	add := func(what string, names ...string) {
		for _, name := range names {
			if name != "" {
				promised = append(promised, m.Name+" "+what+name)
			}
		}
	}
	for _, kind := range m.Kinds {
		add("has the kind ", kind.Name)
	}
	for _, endpoint := range m.Permissions.Endpoints {
		add("has the endpoint ", endpoint.Name)
		add("reads $", endpoint.URLEnv)
	}
	for _, credential := range m.Permissions.Credentials {
		add("reads $", slices.Concat(credential.Env, credential.UserEnv)...)
	}
	return promised
}

func TestGeneratedKeys(t *testing.T) {
	var base map[string]any
	if _, err := toml.Decode(unlocking, &base); err != nil {
		t.Fatal(err)
	}
	takers := map[string][]string{}
	var promised []string
	for _, name := range builtin.Names() {
		wasm, err := builtin.Plugin(name)
		if err != nil {
			t.Fatal(err)
		}
		manifest, err := sandbox.Describe(t.Context(), name, wasm)
		if err != nil {
			t.Fatal(err)
		}
		p := prober{t, manifest, base, map[string]bool{}}
		p.walk(nil)
		for key := range p.taken {
			takers[key] = append(takers[key], name)
			promised = append(promised, key)
		}
		for _, key := range manifest.Supports {
			promised = append(promised, fmt.Sprintf("%s supports %s", name, key))
		}
		table, lines := providerKeys(manifest)
		compat.Page(t, name+".md", table)
		promised = slices.Concat(promised, lines, providerNames(manifest))
	}
	compat.Page(t, "cluster-keys.md", commonKeys(t, takers))
	compat.Promises(t, "file", promised)
}

var (
	pool = regexp.MustCompile(`^control_plane\.`)
	// repeated matches the keys that are listed under another table.
	repeated = regexp.MustCompile(`^(workers\.NAME|control_plane\.node)\.`)
)

func commonKeys(t *testing.T, takers map[string][]string) string {
	var rows []string
	for key, names := range takers {
		if repeated.MatchString(key) {
			continue
		}
		key = pool.ReplaceAllString(key, "POOL.")
		page := explaining(t, key)
		rows = append(rows, compat.Row("`"+key+"`", providers(names), fmt.Sprintf("[%s](%s)", page, page)))
	}
	slices.SortFunc(rows, func(a, b string) int {
		order := strings.NewReplacer("`", "", "POOL", "control_plane", ".", "!", "[", "!")
		return cmp.Compare(order.Replace(a), order.Replace(b))
	})
	return compat.Header("Key", "Providers", "Explained in") + strings.Join(rows, "")
}

// explaining returns a key's page, which has to name it.
func explaining(t *testing.T, key string) string {
	holder := key
	for explainedIn[holder] == "" {
		holder = holder[:max(0, strings.LastIndexAny(holder, ".["))]
	}
	page := explainedIn[holder]
	text, err := os.ReadFile("../../../docs/" + page)
	name := key[strings.LastIndex(key, ".")+1:]
	if !regexp.MustCompile("[`.\\[]" + name + `\b|\b` + name + ` *=`).Match(text) {
		t.Errorf("docs/%s does not explain %s (%v)", page, key, err)
	}
	return page
}

func providers(names []string) string {
	switch others := slices.DeleteFunc(builtin.Names(), func(name string) bool { return slices.Contains(names, name) }); {
	case len(others) == 0:
		return "all"
	case len(others) < len(names):
		return "all but " + strings.Join(others, ", ")
	}
	return strings.Join(names, ", ")
}

// providerKeys returns a table of a plugin's own keys, and what they promise.
func providerKeys(m abi.Manifest) (table string, promised []string) {
	table = compat.Header("Key", "Type", "Default", "Meaning")
	var needed []string
	for i, key := range slices.Concat(m.Config, m.PoolConfig) {
		name, label, fixed := "cloud."+key.Name, "`cloud."+key.Name+"`", ". It cannot change"
		if i >= len(m.Config) {
			name, label, fixed = "POOL."+name, "A pool's "+label, ". A change replaces the pool's machines"
		}
		meaning, byDefault := compat.Sentence(key.Help), ""
		promised = append(promised, fmt.Sprintf("%s %s: %s", m.Name, name, key.Type))
		if key.Default != nil {
			byDefault = "`" + string(key.Default) + "`"
		} else if key.Required {
			byDefault, needed = "Required", append(needed, name)
		}
		for _, value := range key.Enum {
			promised = append(promised, fmt.Sprintf("%s %s may be %q", m.Name, name, value))
		}
		if key.Enum != nil {
			meaning += ": " + list("`%q`", key.Enum)
		}
		if key.Immutable {
			meaning += fixed
		} else {
			promised = append(promised, fmt.Sprintf("%s %s can change", m.Name, name))
		}
		table += compat.Row(label, strings.ReplaceAll(string(key.Type), "_", " "), byDefault, meaning)
	}
	// One line, since a file that was sound would lack a key that becomes required.
	slices.Sort(needed)
	return table, append(promised, fmt.Sprintf("%s requires %v", m.Name, needed))
}
