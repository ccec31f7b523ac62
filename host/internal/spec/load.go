package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const (
	defaultKubernetes = "1.34.3"
	oldestMinor       = 33
	newestMinor       = 36
)

// Load reads the cluster file at path, and asks find for the plugin that it
// names. If the file has problems the error is [Problems], with all of them. An
// error from find is one of those, on the provider's line unless it is [Problems] too.
func Load(ctx context.Context, path string, find func(ctx context.Context, provider string) (Plugin, error)) (*Cluster, error) {
	r, top, c, err := begin(path)
	if err != nil {
		return nil, err
	}
	return r.load(ctx, top, c, find)
}

func (r *reader) load(ctx context.Context, top *table, c *Cluster, find func(ctx context.Context, provider string) (Plugin, error)) (_ *Cluster, err error) {
	c.Name = top.get("name").require(`add name = "..." at the top`).label(maxClusterName)
	provider := readProvider(top, c)

	var plugin Plugin
	if c.Provider != "" {
		plugin, err = find(ctx, c.Provider)
		if problems, ok := errors.AsType[Problems](err); ok {
			for _, p := range problems {
				r.add(p.Key, p.Message, p.Mend)
			}
		} else if err != nil {
			provider.failWith(err)
		} else {
			r.manifest = new(plugin.Manifest())
		}
	}
	if err := r.readCluster(top, c); err != nil {
		return nil, err
	}
	if r.manifest != nil {
		err = r.askPlugin(ctx, plugin, c)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case len(r.problems) > 0:
		// If the plugin failed too, that may be for want of the faulty values.
		return nil, r.problems.sorted()
	case err != nil:
		return nil, err
	}
	return c, nil
}

// begin parses a file, and checks none of its keys.
func begin(path string) (*reader, *table, *Cluster, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("locate %s: %w", path, err)
	}
	r := &reader{source: source{file: filepath.Clean(path)}, world: outside.Computer(), dir: filepath.Dir(abs), faulty: map[string]bool{}}
	top, c, err := r.begin(readText(path))
	if err != nil {
		return nil, nil, nil, err
	}
	c.Path = abs
	return r, top, c, nil
}

func (r *reader) begin(text string, problem *Problem) (*table, *Cluster, error) {
	if problem != nil {
		r.addAt(*problem)
		return nil, nil, r.problems
	}
	data, ok := r.parse(text)
	if !ok {
		return nil, nil, r.problems
	}
	return value{r: r, data: data}.table(), &Cluster{source: r.source, world: r.world}, nil
}

// failWith reports an error whose text is a message, "; " and a mend.
func (v value) failWith(err error) {
	if refusal, ok := errors.AsType[*outside.Refusal](err); ok {
		v.fail(refusal.Message, refusal.Mend)
		return
	}
	message, mend, _ := strings.Cut(err.Error(), "; ")
	v.fail(message, mend)
}

func (r *reader) readCluster(top *table, c *Cluster) error {
	c.Kubernetes = cmp.Or(top.get("kubernetes").version(), defaultKubernetes)
	readStores(top, c, filepath.Join(r.dir, ".slipway", c.Name))
	c.Protect, _ = top.get("protect").bool()
	c.Tags = top.common("tags", abi.KeyTags).stringMap()
	c.Cloud = top.get("cloud").config(func(m *abi.Manifest) []abi.ConfigKey { return m.Config })
	c.Pools = readPools(top)
	api := top.get("api").table()
	c.API = readAPI(api, c.Pools[0].Count)
	network := top.get("network").table()
	c.Network = readNetwork(network, machines(c.Pools))
	c.CNIChart = readCNIChart(network, c.Network.CNI)
	c.Pools = addBastion(network, c.Network.Private, c.Pools)
	c.CCM, c.CCMOptions = readCCM(top.get("ccm"))
	c.Assets = readAssets(top.get("assets").table())
	c.Endpoints = mapOf(top.get("endpoints"), readEndpoint)
	c.Lifecycle = mapOf(top.get("lifecycle"), readLifecycle)
	c.Rollout = readRollout(top.get("rollout").table())
	c.Health = readHealth(top.get("health").table())
	c.Kubeadm = readKubeadm(top.get("kubeadm").table())
	c.Proxy = readProxy(top.get("proxy").table())
	c.Registries = readRegistries(top.get("registries"))
	c.Node = readNode(top)
	r.checkNodes(c)
	c.KubeVIP = readKubeVIP(api, c)
	c.Addons = readAddons(top)
	c.CSI, c.CSIOptions = readCSI(top)
	c.Files, c.SecretFiles = r.files, r.secretFiles
	r.reportUnknown()
	return r.overrideBundle(&c.Assets)
}

func (r *reader) overrideBundle(a *Assets) error {
	if r.tenant != nil {
		a.Bundle = r.tenant.Bundle
	} else if bundle := r.world.Getenv("SLIPWAY_BUNDLE"); bundle != "" {
		var err error
		if a.Bundle, err = resolve(".", bundle); err != nil {
			return fmt.Errorf("$SLIPWAY_BUNDLE: %w; write the whole path", err)
		}
	}
	return nil
}

// askPlugin adds the plugin's own findings. It sees a faulty value as absent, so
// what it says of such a key is dropped.
func (r *reader) askPlugin(ctx context.Context, plugin Plugin, c *Cluster) error {
	req := abi.ValidateRequest{Cluster: c.Cluster}
	for _, p := range c.Pools {
		req.Pools = append(req.Pools, p.Pool)
	}
	resp, err := plugin.Validate(ctx, req)
	if err != nil {
		return fmt.Errorf("check %s: %w", r.file, err)
	}
	for _, p := range resp.Problems {
		if !r.isFaulty(p.Key) {
			r.problems = append(r.problems, r.problem(p.Key, p.Message, p.Mend))
		}
	}
	return nil
}

var fullVersion = regexp.MustCompile(`^[vV]?((0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(?:0|[1-9]\d{0,3}))$`)

func (v value) version() string {
	if _, float := v.data.(float64); float {
		v.fail(v.literal()+" is a number to TOML, which cannot tell 1.30 from 1.3",
			fmt.Sprintf("quote it and give all three parts, as in %q", defaultKubernetes))
	}
	s := v.string()
	if s == "" {
		return ""
	}
	m := fullVersion.FindStringSubmatch(strings.TrimSpace(s))
	if m == nil {
		v.fail(quote(s)+" is not a full version", fmt.Sprintf("give all three parts, as in %q", defaultKubernetes))
		return ""
	}
	if minor, _ := strconv.Atoi(m[3]); m[2] != "1" || minor < oldestMinor || minor > newestMinor {
		v.fail(m[1]+" is not supported", fmt.Sprintf("use a release of 1.%d to 1.%d, such as %q", oldestMinor, newestMinor, defaultKubernetes))
		return ""
	}
	return m[1]
}

var registryName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?(:\d{1,5})?(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*$`)

func readAssets(t *table) Assets {
	bundle := t.get("bundle").notForTenants(outside.FileNotAllowed, "a bundle is a folder of the controller's, which its administrator chooses", "remove this key")
	a := Assets{Bundle: bundle.path(), Mirror: t.get("mirror").url()}
	v := t.get("image_registry")
	s := v.string()
	if a.ImageRegistry = strings.TrimSuffix(s, "/"); s != "" && !registryName.MatchString(a.ImageRegistry) {
		v.fail("is not the start of an image's name", `write host[:port][/path] with no scheme, like "registry.example.com/k8s"`)
	}
	return a
}

func readEndpoint(name string, v value) string {
	if m := v.r.manifest; m != nil {
		var names []string
		for _, e := range m.Permissions.Endpoints {
			if e.Name == name {
				return v.url()
			}
			names = append(names, e.Name)
		}
		mend := "remove it"
		if len(names) > 0 {
			mend = chooseFrom(name, names)
		}
		v.fail(fmt.Sprintf("the %s provider has no such endpoint", m.Name), mend)
	}
	return v.url()
}

func readLifecycle(_ string, v value) abi.Lifecycle {
	return abi.Lifecycle(v.choice([]string{
		string(abi.LifecycleSync), string(abi.LifecycleValidate), string(abi.LifecycleWarn), string(abi.LifecycleIgnore),
	}))
}
