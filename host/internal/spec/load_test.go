package spec

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/state"
)

const head = "name = \"prod\"\nprovider = \"acme\"\n"

type testPlugin struct {
	manifest abi.Manifest
	err      error
}

func (p testPlugin) Manifest() abi.Manifest { return p.manifest }

func (p testPlugin) Validate(_ context.Context, req abi.ValidateRequest) (abi.ValidateResponse, error) {
	var resp abi.ValidateResponse
	if p.manifest.Name == "strict" && req.Cluster.Cloud["project"] == nil {
		resp.Problems = append(resp.Problems, abi.Problem{Key: "cloud.project", Message: "no project"})
	}
	for _, pool := range req.Pools {
		if pool.Settings.Type == "huge" {
			resp.Problems = append(resp.Problems, abi.Problem{Key: "workers." + pool.Name + ".type", Message: "sold\nout\x1b", Mend: "use big"})
		}
	}
	return resp, p.err
}

var acme = abi.Manifest{
	Name: "acme",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom,
		abi.KeyNetworkAllow, abi.KeyNetworkPrivate, abi.KeyNetworkBastion,
		abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyPoolZones,
	},
	Config: []abi.ConfigKey{
		{Name: "region", Type: abi.TypeString, Enum: []string{"north", "south"}, Default: json.RawMessage(`"north"`)},
		{Name: "quota", Type: abi.TypeInt},
		{Name: "groups", Type: abi.TypeStringList},
		{Name: "extra", Type: abi.TypeStringMap},
		{Name: "ca", Type: abi.TypeFile, Default: json.RawMessage(`"cluster.toml"`)},
		{Name: "token", Type: abi.TypeSecretFile},
	},
	PoolConfig:  []abi.ConfigKey{{Name: "spot", Type: abi.TypeBool}},
	Defaults:    abi.Defaults{Nodes: "10.0.0.0/16"},
	Permissions: abi.Permissions{Endpoints: []abi.Endpoint{{Name: "compute"}}},
	Example:     "[workers.general]\ncount = 2\n",
}

var errCrashed = errors.New("crashed")

func findPlugin(_ context.Context, provider string) (Plugin, error) {
	switch provider {
	case "acme", "./Acme.wasm", `C:\a "b".wasm`:
		return testPlugin{manifest: acme}, nil
	case "nested":
		nested := acme
		nested.Defaults.Pods, nested.Defaults.Services = "172.20.0.0/16", "172.21.0.0/16"
		return testPlugin{manifest: nested}, nil
	case "crashing":
		return testPlugin{acme, errCrashed}, nil
	case "strict":
		return testPlugin{manifest: abi.Manifest{
			Name:     "strict",
			Config:   []abi.ConfigKey{{Name: "project", Type: abi.TypeString, Required: true, Help: "who pays"}},
			Defaults: abi.Defaults{CNI: "weave"},
		}}, nil
	}
	return nil, errors.New("no such provider; use acme")
}

// inEmptyFolder also gives the test a home folder, and returns both.
func inEmptyFolder(t testing.TB) (dir, home string) {
	dir, home = t.TempDir(), t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("SLIPWAY_BUNDLE", "")
	return dir, home
}

func loadAt(t *testing.T, path, text string) (*Cluster, error) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Load(t.Context(), path, findPlugin)
}

func mustLoad(t *testing.T, text string) *Cluster {
	t.Helper()
	c, err := loadAt(t, "./cluster.toml", text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

const full = `name = "prod"
provider = "Acme"
kubernetes = "v1.35.0"
state = "~/state"
protect = true
tags = { team = "web", "cost.centre" = "" }

[cloud]
region = "South"
quota = 7
groups = []
extra.a = "b"
ca = "cluster.toml"
token = "cluster.toml"

[control_plane]
count = 3
zones = ["a", "b"]

[workers.web]
type = "big"
image = "debian"
disk_gb = 80
labels = { "example.com/tier" = "front" }
taints = ["gpu=yes:NoSchedule", "gpu:NoExecute"]
cloud.spot = false

[workers.batch]
count = 0

[api]
name = "K8s.Example.com."
extra_names = ["*.example.com", "192.0.2.1"]
load_balancer = "internal"
from = ["0.0.0.0/0", "192.0.2.7"]

[network]
nodes = ["10.1.0.0/24", "10.1.1.0/24"]
pods = ["10.2.0.0/22"]
services = "10.3.0.0/28"
domain = "prod.internal"
cni = "none"
ssh_from = "192.0.2.0/24"

[assets]
bundle = "../bundle"
mirror = "https://mirror.example.com/k8s/"
image_registry = "registry.example.com:5000/k8s"

[endpoints]
compute = "http://127.0.0.1:8080"

[lifecycle]
network = "warn"
"firewall/prod" = "ignore"

[rollout]
surge = 0
drain_timeout = "1h30m"

[health]
unhealthy_after = "90s"
startup_timeout = 0
max_unhealthy = "25%"
conditions = [{ type = "Ready", status = "unknown", timeout = "30s" }, { type = "example.com/GPUFault", status = true }]
`

func TestEveryKey(t *testing.T) {
	dir, home := inEmptyFolder(t)
	c, err := loadAt(t, "sub/cluster.toml", full)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "sub", "cluster.toml")
	c.source, c.world = source{}, outside.World{}
	equal(t, c, &Cluster{
		Cluster: abi.Cluster{
			Name: "prod", Kubernetes: "1.35.0", Tags: map[string]string{"team": "web", "cost.centre": ""},
			Cloud: abi.Values{
				"region": []byte(`"south"`), "quota": []byte(`7`), "groups": []byte(`[]`), "extra": []byte(`{"a":"b"}`),
				"ca": []byte(`"cloud.ca"`), "token": []byte(`"cloud.token"`),
			},
			API: abi.API{
				Name: "k8s.example.com", ExtraNames: []string{"*.example.com", "192.0.2.1"},
				LoadBalancer: abi.LoadBalancerInternal, From: []string{"0.0.0.0/0", "192.0.2.7/32"},
			},
			Network: abi.Network{
				Nodes: []string{"10.1.0.0/24", "10.1.1.0/24"}, Pods: []string{"10.2.0.0/22"}, Services: []string{"10.3.0.0/28"},
				Domain: "prod.internal", CNI: "none", SSHFrom: []string{"192.0.2.0/24"},
			},
		},
		Path: path, Provider: "acme", State: state.Location{Dir: filepath.Join(home, "state")}, Protect: true,
		Pools: []Pool{
			{Pool: abi.Pool{Name: "cp", Role: abi.RoleControlPlane, Count: 3, Zones: []string{"a", "b"}}},
			{Pool: abi.Pool{Name: "batch", Role: abi.RoleWorker}},
			{
				Pool: abi.Pool{Name: "web", Role: abi.RoleWorker, Count: 1, Settings: abi.Settings{
					Type: "big", Image: "debian", DiskGB: 80, Cloud: abi.Values{"spot": []byte("false")},
				}},
				Labels: map[string]string{"example.com/tier": "front"},
				Taints: []Taint{{"gpu", "yes", "NoSchedule"}, {"gpu", "", "NoExecute"}},
			},
		},
		Assets:      Assets{filepath.Join(dir, "bundle"), "https://mirror.example.com/k8s", "registry.example.com:5000/k8s"},
		Endpoints:   map[string]string{"compute": "http://127.0.0.1:8080"},
		Lifecycle:   map[string]abi.Lifecycle{"network": abi.LifecycleWarn, "firewall/prod": abi.LifecycleIgnore},
		Files:       map[string]string{"cloud.ca": path},
		SecretFiles: map[string]string{"cloud.token": path},
		Rollout:     Rollout{Surge: 0, DrainTimeout: 90 * time.Minute},
		Health: lifecycle.Policy{
			UnhealthyAfter: 90 * time.Second, Breaker: lifecycle.Breaker{Kind: lifecycle.ByPercent, Most: 25},
			Rules: []lifecycle.Rule{
				{Type: "Ready", Status: "Unknown", Timeout: 30 * time.Second},
				{Type: "example.com/GPUFault", Status: "True", Timeout: 90 * time.Second},
				{Type: "Ready", Status: "False", Timeout: 90 * time.Second},
			},
		},
	})

	t.Setenv("SLIPWAY_BUNDLE", "other")
	if c, err = Load(t.Context(), path, findPlugin); err != nil {
		t.Fatal(err)
	}
	equal(t, c.Assets.Bundle, filepath.Join(dir, "other"))
}

func TestAPluginsOwnRanges(t *testing.T) {
	inEmptyFolder(t)
	network := mustLoad(t, strings.Replace(head, `"acme"`, `"nested"`, 1)).Network
	equal(t, [][]string{network.Pods, network.Services}, [][]string{{"172.20.0.0/16"}, {"172.21.0.0/16"}})
}

func TestDefaults(t *testing.T) {
	dir, _ := inEmptyFolder(t)
	c := mustLoad(t, head)
	c.source, c.world = source{}, outside.World{}
	equal(t, c, &Cluster{
		Cluster: abi.Cluster{
			Name: "prod", Kubernetes: "1.34.3", Cloud: abi.Values{"region": []byte(`"north"`)},
			API: abi.API{LoadBalancer: abi.LoadBalancerPublic},
			Network: abi.Network{
				Nodes: []string{"10.0.0.0/16"}, Pods: []string{"10.244.0.0/16"}, Services: []string{"10.96.0.0/16"},
				Domain: "cluster.local", CNI: "routes",
			},
		},
		Path: filepath.Join(dir, "cluster.toml"), Provider: "acme", State: state.Location{Dir: filepath.Join(dir, ".slipway", "prod")},
		Pools:   []Pool{{Pool: abi.Pool{Name: "cp", Role: abi.RoleControlPlane, Count: 1}}},
		Rollout: Rollout{Surge: 1, DrainTimeout: 10 * time.Minute},
		Health: lifecycle.Policy{
			UnhealthyAfter: 5 * time.Minute, StartupTimeout: 10 * time.Minute,
			Rules: []lifecycle.Rule{{Type: "Ready", Status: "False", Timeout: 5 * time.Minute}, {Type: "Ready", Status: "Unknown", Timeout: 5 * time.Minute}},
		},
	})
}

func TestEncodings(t *testing.T) {
	inEmptyFolder(t)
	want := mustLoad(t, full)
	crlf := strings.ReplaceAll(full, "\n", "\r\n")
	texts := []string{"\ufeff" + full, crlf, strings.ReplaceAll(full, "\n", "\r")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	for _, text := range texts {
		equal(t, mustLoad(t, text), want)
	}
}

func TestIsSetAndProblem(t *testing.T) {
	inEmptyFolder(t)
	c := mustLoad(t, head+"network = { pods = \"10.244.0.0/16\" }\n\n[lifecycle]\n\"a/b.c\" = \"warn\"\n")
	for key, want := range map[string]struct {
		set  bool
		line int
	}{
		"network.pods": {true, 3}, "network.services": {false, 3}, "cloud.region": {false, 1},
		`lifecycle."a/b.c"`: {true, 6}, "lifecycle.a/b.c": {true, 6}, "lifecycle.other": {false, 5},
	} {
		if c.IsSet(key) != want.set {
			t.Errorf("IsSet(%q) = %v", key, !want.set)
		}
		equal(t, c.Problem(key, "bad", "mend it"), Problem{"cluster.toml", want.line, key, "bad", "mend it"})
	}
	later := Problems{c.Problem("lifecycle", "b", ""), c.Problem("provider", "a", "c")}
	equal(t, later.Error(), "cluster.toml:2: provider: a; c\ncluster.toml:5: lifecycle: b")
}

func TestPluginFailure(t *testing.T) {
	inEmptyFolder(t)
	if _, err := loadAt(t, "cluster.toml", "name = 'a'\nprovider = 'crashing'"); !errors.Is(err, errCrashed) {
		t.Errorf("got %v", err)
	}
}

func TestExample(t *testing.T) {
	inEmptyFolder(t)
	for provider, want := range map[string]string{"ACME": "acme", "./Acme.wasm": "./Acme.wasm", `C:\a "b".wasm`: `C:\a "b".wasm`} {
		text, err := Example("demo", provider, acme)
		if err != nil {
			t.Fatal(err)
		}
		c := mustLoad(t, string(text))
		equal(t, []any{c.Name, c.Provider, machines(c.Pools), c.Protect}, []any{"demo", want, 3, false})
		uncommented := strings.NewReplacer("# kubernetes", "kubernetes", "# protect", "protect").Replace(string(text))
		c = mustLoad(t, uncommented)
		equal(t, c.Protect && c.IsSet("kubernetes"), true)
	}
	if _, err := Example("My App", "acme", acme); err == nil || !strings.Contains(err.Error(), `"my-app"`) {
		t.Errorf("a bad name: got %v", err)
	}
	for _, example := range []string{"state = '/etc'", "[open"} {
		if _, err := Example("demo", "acme", abi.Manifest{Example: example}); err == nil {
			t.Errorf("the example %q was accepted", example)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := []string{"count", "type", "disk_gb", "zones", "api", "control_plane"}
	for word, want := range map[string]string{
		"cuont": "count", "tpye": "type", "diskGB": "disk_gb", "zone": "zones", "API": "api", "control-plain": "control_plane",
		"size": "", "x": "", "": "", "replicas": "",
	} {
		if got := Suggest(word, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}
