package credential

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

func TestATokenFromTheCloudsOwnTool(t *testing.T) {
	const (
		doctl  = "access-token: of-default\nauth-contexts:\n  work: of-work\n  play: of-play\ncompute:\n  ssh:\n    ssh-port: 22\n"
		hcloud = "active_context = 'work'\n[[contexts]]\nname = 'play'\ntoken = 'of-play'\n[[contexts]]\nname = 'work'\ntoken = 'of-work'\n"
	)
	for _, c := range []struct {
		tool                          abi.Tool
		file, context, variable, want string
	}{
		{tool: abi.ToolDoctl, file: doctl, want: "of-default"},
		{tool: abi.ToolDoctl, file: doctl + "context: work", want: "of-work"},
		{tool: abi.ToolDoctl, file: doctl + "context: work", context: "Play", want: "of-play"},
		{tool: abi.ToolDoctl, file: doctl + "context: work", context: "default", want: "of-default"},
		{tool: abi.ToolDoctl, file: doctl, variable: "of-variable", want: "of-variable"},
		{tool: abi.ToolDoctl, file: doctl + "context: gone", want: `no token was found (tried the variable ACME_TOKEN and the context "gone" of doctl's`},
		{tool: abi.ToolDoctl, file: "access-token: [of-default", want: "config.yaml is malformed"},
		{tool: abi.ToolDoctl, want: "no token was found (tried the variable ACME_TOKEN and doctl's"},
		{tool: abi.ToolHcloud, file: hcloud, want: "of-work"},
		{tool: abi.ToolHcloud, file: hcloud, context: "play", want: "of-play"},
		{tool: abi.ToolHcloud, file: hcloud, context: "gone", want: "no token was found"},
		{tool: abi.ToolHcloud, file: "token = of-work", want: "cli.toml is malformed"},
	} {
		home, settings := t.TempDir(), tools[c.tool]
		for name, value := range map[string]string{
			"HOME": home, "AppData": home, "XDG_CONFIG_HOME": "", settings.fileVariable: "", settings.contextVariable: c.context, "ACME_TOKEN": c.variable,
		} {
			t.Setenv(name, value)
		}
		if folder, _ := settings.folder(); c.file != "" {
			path := filepath.Join(folder, settings.file)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(c.file), 0o600) != nil {
				t.Fatalf("cannot write %s", path)
			}
		}
		var found []string
		declared := abi.Credential{Scheme: abi.SchemeBearer, Env: []string{"ACME_TOKEN"}, Tool: c.tool}
		got, err := New(declared, Options{World: outside.Computer(), Found: func(secrets ...string) { found = secrets }}).Part(t.Context(), abi.PartToken)
		if err == nil && (got != c.want || len(found) != 1 || found[0] != got) ||
			err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "of-")) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestWhereACredentialMayGo(t *testing.T) {
	doctl, google, keystone := abi.Credential{Scheme: abi.SchemeBearer, Tool: abi.ToolDoctl}, abi.Credential{Scheme: abi.SchemeGoogle}, abi.Credential{Scheme: abi.SchemeKeystone}
	for _, c := range []struct {
		sent abi.Credential
		to   abi.Endpoint
		want string
	}{
		{doctl, abi.Endpoint{URL: "https://api.digitalocean.com/v2", URLEnv: "DIGITALOCEAN_API_URL"}, "<nil>"},
		{doctl, abi.Endpoint{URL: "https://api.hetzner.cloud"}, "goes only to api.digitalocean.com"},
		{doctl, abi.Endpoint{URL: "https://api.digitalocean.com.example.com"}, "goes only to"},
		{doctl, abi.Endpoint{URL: "https://{host}/v2"}, "goes only to"},
		{doctl, abi.Endpoint{URL: "https://api.digitalocean.com", URLEnv: "HTTPS_PROXY"}, "url_env can only be DIGITALOCEAN_API_URL"},
		{doctl, abi.Endpoint{Catalog: []string{"compute"}}, "has no catalog"},
		{google, abi.Endpoint{URL: "https://iam.googleapis.com/v1", URLEnv: "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAM"}, "<nil>"},
		{google, abi.Endpoint{URL: "https://iamcredentials.googleapis.com"}, "goes only to"},
		{keystone, abi.Endpoint{Catalog: []string{"block-storage", "volumev3"}}, "<nil>"},
		{keystone, abi.Endpoint{Catalog: []string{"compute", "key-manager"}}, "needs a catalog"},
		{keystone, abi.Endpoint{Catalog: []string{"compute"}, URLEnv: "ACME_URL"}, "no url_env"},
		{keystone, abi.Endpoint{URL: "https://example.com"}, "needs a catalog"},
		{abi.Credential{Scheme: abi.SchemeAWS}, abi.Endpoint{URLEnv: "ACME_URL"}, "takes no url_env"},
		{abi.Credential{}, abi.Endpoint{URL: "https://example.com", URLEnv: "OS_AUTH_URL"}, "for the host alone"},
	} {
		if err := CheckDestination(c.sent, c.to); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v to %+v gave %v, want %q", c.sent, c.to, err, c.want)
		}
	}
}
