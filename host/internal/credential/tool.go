package credential

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const maxToolFile = 1 << 20

// tool is how a cloud's own program keeps its token. A manifest only picks one of
// these, and so can neither name a file nor send the token to another host.
type tool struct {
	// host is the cloud's API, and urlVariable is how the tool's users override it.
	host, urlVariable string
	// fileVariable and contextVariable override the file, and its current context.
	fileVariable, contextVariable string
	// file lies below folder.
	folder func() (string, error)
	file   string
	// read returns the token of the chosen context, or else of the current one.
	read func(content []byte, chosen string) (token, context string, err error)
}

var tools = map[abi.Tool]tool{
	abi.ToolDoctl: {
		host: "api.digitalocean.com", urlVariable: "DIGITALOCEAN_API_URL",
		fileVariable: "DIGITALOCEAN_CONFIG", contextVariable: "DIGITALOCEAN_CONTEXT",
		folder: os.UserConfigDir, file: "doctl/config.yaml", read: readDoctl,
	},
	abi.ToolHcloud: {
		host: "api.hetzner.cloud", urlVariable: "HCLOUD_ENDPOINT",
		fileVariable: "HCLOUD_CONFIG", contextVariable: "HCLOUD_CONTEXT",
		folder: dotConfig, file: "hcloud/cli.toml", read: readHcloud,
	},
}

// findInTool returns no token and no error if the user has not logged in with the tool. It is not for a tenant.
func findInTool(name abi.Tool) (token, source string, err error) {
	t, w := tools[name], outside.Computer()
	path := w.Getenv(t.fileVariable)
	if folder, err := t.folder(); path == "" && err == nil {
		path = filepath.Join(folder, filepath.FromSlash(t.file))
	}
	source = fmt.Sprintf("%s's %s", name, cmp.Or(path, "settings"))
	content, err := w.ReadStart(path, maxToolFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", source, nil
	} else if err != nil {
		return "", "", fatal("make it readable, or give the token in another way", "reading %s's settings: %v", name, err)
	}
	token, context, err := t.read(content, w.Getenv(t.contextVariable))
	if err != nil {
		// The parser's message may quote a token.
		return "", "", fatal("see what "+string(name)+" says of it, or give the token in another way", "%s is malformed", source)
	}
	if context != "" {
		source = fmt.Sprintf("the context %q of %s", context, source)
	}
	return token, source, nil
}

func readDoctl(content []byte, chosen string) (token, context string, err error) {
	var settings struct {
		Context  string            `json:"context"`
		Token    string            `json:"access-token"`
		Contexts map[string]string `json:"auth-contexts"`
	}
	err = yaml.Unmarshal(content, &settings)
	// doctl stores the names in lower case, and the default's token apart.
	if context = strings.ToLower(cmp.Or(chosen, settings.Context, "default")); context == "default" {
		return settings.Token, context, err
	}
	return settings.Contexts[context], context, err
}

func readHcloud(content []byte, chosen string) (token, context string, err error) {
	var settings struct {
		Active   string `toml:"active_context"`
		Contexts []struct{ Name, Token string }
	}
	err = toml.Unmarshal(content, &settings)
	context = cmp.Or(chosen, settings.Active)
	for _, c := range settings.Contexts {
		if c.Name == context {
			return c.Token, context, err
		}
	}
	return "", context, err
}

// dotConfig is ~/.config on macOS too, whatever XDG_CONFIG_HOME says.
func dotConfig() (string, error) {
	if runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".config"), err
}
