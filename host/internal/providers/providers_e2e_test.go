//go:build linux && e2e

// Package providers holds what every built-in plugin puts into a cluster to the
// judgement of a real API server, and of the parsers that the CCMs use.
package providers

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/internal/apiserver"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/testcli"
)

type table = map[string]any

func hosted(konnectivity bool) table {
	return table{"placement": "hosted", "hosted": table{"namespace": "default", "agent_image": "registry.example/agent:1", "konnectivity": konnectivity}}
}

var placements = map[string]table{"cluster": {}, "hosted": hosted(true), "hosted-vpn": hosted(false)}

func TestE2EWhatEachProviderInstalls(t *testing.T) {
	server, program, cache := apiserver.Start(t, apiserver.Options{}), testcli.Path(t), t.TempDir()
	for _, name := range builtin.Names() {
		t.Run(name, func(t *testing.T) {
			p := start(t, name, program, cache)
			if !slices.Contains(p.Manifest().Interfaces, abi.InterfaceCCM) {
				return
			}
			for placement, settings := range placements {
				t.Run(placement, func(t *testing.T) {
					file := p.file(t, map[string]table{"ccm": settings})
					objects := p.run(t, "render", "ccm", "-f", file)
					if sidecar := bytes.Contains(objects, []byte("name: openvpn-client\n")); sidecar != (placement == "hosted-vpn") {
						t.Errorf("it has a VPN client: %t", sidecar)
					}
					requireAccepted(t, server, objects)

					response, err := p.CCM(t.Context(), abi.CCMRequest{Cluster: p.load(t, file)})
					check(t, err)
					requireCredentialsSurvive(t, response.Env)
					requireCredentialsSurvive(t, response.Files)
				})
			}
			if slices.Contains(p.Manifest().Supports, abi.KeyCSI) {
				t.Run("csi", func(t *testing.T) { p.checkAddons(t, server) })
			}
		})
	}
}

// checkAddons leaves charts out, which only their repositories have.
func (p provider) checkAddons(t *testing.T, server *apiserver.Server) {
	// A driver may need more keys of [cloud].
	cloud := table{}
	if _, err := toml.DecodeFile(filepath.Join("testdata", p.Manifest().Name+"-csi.toml"), &cloud); !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	offer, err := p.Addons(t.Context(), abi.AddonsRequest{Cluster: p.load(t, p.file(t, map[string]table{"csi": {"enabled": true}, "cloud": cloud}))})
	check(t, err)
	documents := offer.Manifests
	secrets, err := ccm.AddonSecrets{Secrets: offer.Secrets}.Objects(nil)
	check(t, err)
	for i, secret := range secrets {
		documents = append(documents, secret.JSON)
		requireCredentialsSurvive(t, offer.Secrets[i].Data)
	}
	for _, document := range documents {
		if out, err := apply(server, document); err != nil {
			t.Errorf("%s\nwas refused: %s", document, out)
		}
	}
}

func requireAccepted(t *testing.T, server *apiserver.Server, objects []byte) {
	out, err := apply(server, objects)
	if want := bytes.Count(objects, []byte("\nkind: ")); err != nil || want == 0 || strings.Count(out, "(server dry run)") != want {
		t.Errorf("not all of %d objects were accepted: %s", want, out)
	}
	misspelt := bytes.Replace(objects, []byte(" containers:"), []byte(" hostNetwrok: true\n      containers:"), 1)
	if out, err := apply(server, misspelt); err == nil || !strings.Contains(out, "hostNetwrok") {
		t.Errorf("a misspelt field was not refused: %s", out)
	}
}

func apply(server *apiserver.Server, objects []byte) (string, error) {
	cmd := server.Kubectl("apply", "--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-")
	cmd.Stdin = bytes.NewReader(objects)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// provider is a built-in plugin that can reach nothing, and a CLI with no credentials.
type provider struct {
	*sandbox.Plugin
	module              *sandbox.Module
	program, dir, cache string
}

func start(t *testing.T, name, program, cache string) provider {
	p := provider{program: program, dir: t.TempDir(), cache: cache}
	p.run(t, "init", name)
	p.run(t, "validate")
	wasm, err := builtin.Plugin(name)
	check(t, err)
	p.module, err = sandbox.Compile(t.Context(), name, wasm, sandbox.Options{CacheDir: filepath.Join(cache, "slipway", "compiled")})
	check(t, err)
	t.Cleanup(func() { check(t, p.module.Close(context.Background())) })
	p.Plugin = p.module.Open(nil)
	return p
}

func (p provider) Manifest() abi.Manifest { return p.module.Manifest() }

func (p provider) run(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), p.program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, []string{"HOME=" + p.dir, "XDG_CACHE_HOME=" + p.cache}, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("slipway %s: %v", strings.Join(args, " "), err)
	}
	return out
}

// file returns the path of the file that init wrote, with more keys in some tables.
func (p provider) file(t *testing.T, tables map[string]table) string {
	var file table
	_, err := toml.DecodeFile(filepath.Join(p.dir, "cluster.toml"), &file)
	check(t, err)
	for name, more := range tables {
		merged := table{}
		given, _ := file[name].(table)
		maps.Copy(merged, given)
		maps.Copy(merged, more)
		file[name] = merged
	}
	text, err := toml.Marshal(file)
	check(t, err)
	path := filepath.Join(t.TempDir(), "cluster.toml")
	check(t, os.WriteFile(path, text, 0o600))
	return path
}

func (p provider) load(t *testing.T, path string) abi.Cluster {
	file, err := spec.Load(t.Context(), path, func(context.Context, string) (spec.Plugin, error) { return p, nil })
	check(t, err)
	file.ID = "abcdefgh2345"
	return file.Cluster
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
