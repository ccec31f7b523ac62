package spec

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/registry"
)

const exampleHead = `# Check this file with "slipway validate", and build it with "slipway apply".

# The name and the provider cannot change once the cluster exists.
%s
# Left out, the version is the default on the day of creation, and stays so.
# kubernetes = %q

# Makes "slipway destroy" refuse, even with --yes.
# protect = true
`

// Example returns the commented file that `slipway init` writes.
func Example(name, provider string, m abi.Manifest) ([]byte, error) {
	if message, mend := checkLabel(name, maxClusterName); message != "" {
		return nil, fmt.Errorf("the cluster's name %s; %s", message, mend)
	}
	ref, err := registry.Parse(provider)
	if err != nil {
		return nil, err
	}
	keys, err := toml.Marshal(struct {
		Name     string `toml:"name"`
		Provider string `toml:"provider"`
	}{name, ref.String()})
	if err != nil {
		return nil, fmt.Errorf("write the example: %w", err)
	}
	text := fmt.Sprintf(exampleHead, keys, defaultKubernetes)
	if tables := strings.TrimSpace(m.Example); tables != "" {
		if !onlyTables(tables) {
			return nil, fmt.Errorf("the %s provider's example is not a set of TOML tables; report this to its author", m.Name)
		}
		if key := overreach(tables, m); key != "" && ref.Kind != registry.BuiltIn {
			return nil, fmt.Errorf("the %s provider's example sets %+q, which only you may choose; report this to its author, and write the file yourself", m.Name, key)
		}
		text += "\n" + tables + "\n"
	}
	return []byte(text), nil
}

// onlyTables keeps a plugin from choosing top-level keys, such as state.
func onlyTables(text string) bool {
	var data map[string]any
	if _, excess := scan(text); excess != nil || decode(text, &data) != nil {
		return false
	}
	for _, v := range data {
		switch v.(type) {
		case map[string]any, []map[string]any:
		default:
			return false
		}
	}
	return true
}

// exampleKeys are the common keys that a stranger's example may set. None names a file, a variable,
// a server to download from or send a credential to, or a program to run.
var exampleKeys = regexp.MustCompile(`^((control_plane|workers\.[^.]+)\.(count|type|image|disk_gb|zones|taints|labels\..+|hosts\.(name|address|user|port))|` +
	`api\.(name|extra_names|load_balancer|from|address|kube_vip)|network\.(nodes|pods|services|domain|cni|ssh_from|private|allow\.[^.]+)|csi\.enabled|ssh\.(user|port))$`)

var (
	ownKey   = regexp.MustCompile(`^(control_plane\.|workers\.[^.]+\.)?cloud\.([^.]+)`)
	bareFile = regexp.MustCompile(`^\w[\w.-]*$`)
)

// overreach returns a key with which an example, whose tables are sound, would get what no grant shows.
func overreach(text string, m abi.Manifest) string {
	var data map[string]any
	_ = decode(text, &data)
	return firstLeaf("", data, func(key string, leaf any) bool {
		match := ownKey.FindStringSubmatch(key)
		if match == nil {
			return !exampleKeys.MatchString(key)
		}
		inPool, name := match[1] != "", match[2]
		isFile := func(k abi.ConfigKey) bool {
			return k.Name == name && (k.Type == abi.TypeFile || k.Type == abi.TypeSecretFile)
		}
		if inPool {
			return slices.ContainsFunc(m.PoolConfig, isFile)
		}
		// The grant shows the file that a key of [cloud] names.
		path, _ := leaf.(string)
		return slices.ContainsFunc(m.Config, isFile) && !bareFile.MatchString(path)
	})
}

// firstLeaf returns the dotted key of the first value, other than a table or a list, that matches.
func firstLeaf(key string, data any, matches func(key string, leaf any) bool) (found string) {
	switch data := data.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(data)) {
			// A dot in a name must not pass for a table.
			found = cmp.Or(found, firstLeaf(strings.TrimPrefix(key+"."+strings.ReplaceAll(name, ".", "_"), "."), data[name], matches))
		}
	case []map[string]any:
		for _, item := range data {
			found = cmp.Or(found, firstLeaf(key, item, matches))
		}
	case []any:
		for _, item := range data {
			found = cmp.Or(found, firstLeaf(key, item, matches))
		}
	default:
		if matches(key, data) {
			return key
		}
	}
	return found
}
