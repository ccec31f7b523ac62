package spec

import (
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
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
	keys, err := toml.Marshal(struct {
		Name     string `toml:"name"`
		Provider string `toml:"provider"`
	}{name, normalProvider(provider)})
	if err != nil {
		return nil, fmt.Errorf("write the example: %w", err)
	}
	text := fmt.Sprintf(exampleHead, keys, defaultKubernetes)
	if tables := strings.TrimSpace(m.Example); tables != "" {
		if !onlyTables(tables) {
			return nil, fmt.Errorf("the %s provider's example is not a set of TOML tables; report this to its author", m.Name)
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
