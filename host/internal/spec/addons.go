package spec

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	charts "github.com/slipway/slipway/host/internal/chart"
)

const (
	// DefaultAddonTimeout is how long one attempt waits for a release's objects.
	DefaultAddonTimeout = 15 * time.Minute
	// DefaultAddonDeadline is the least time that a group has, unless it says otherwise.
	DefaultAddonDeadline = 2 * DefaultAddonTimeout
	// DefinitionsSuffix ends the name of the release that holds the namespaces and CRDs of plain manifests.
	DefinitionsSuffix = ".defs"
	// maxReleaseName is helm's limit.
	maxReleaseName = 53
)

// Addons is the [[addons]] groups, in order.
type Addons []AddonGroup

// AddonGroup is one of [[addons]].
type AddonGroup struct {
	Name      string
	Sequenced bool
	Deadline  time.Duration
	// Addons are its charts and manifests, in the file's order.
	Addons []Addon
}

// Addon is one of [[addons.charts]] or, if it has Objects, of [[addons.manifests]].
type Addon struct {
	// Key is where the file has it.
	Key             string
	Name, Namespace string
	Chart           Chart
	Values          Values
	Objects         []Object
	// Images are those that a bundle would not find by itself.
	Images  []string
	Timeout time.Duration
	NoWait  bool
}

// Chart says where a chart is. It has one of Path, which is absolute, OCI, and Repo with Name.
type Chart struct {
	Path, OCI, Repo, Name string
	// Version may be a range, or empty.
	Version string
}

func readAddons(top *table) (groups Addons) {
	releases := map[string]bool{}
	for _, item := range top.get("addons").tables() {
		t := item.table()
		name := t.get("name").require(`name the group, as in name = "platform"`)
		group := AddonGroup{Name: name.label(validation.DNS1123LabelMaxLength), Deadline: DefaultAddonDeadline}
		if group.Name != "" && slices.ContainsFunc(groups, func(other AddonGroup) bool { return other.Name == group.Name }) {
			name.fail("another group has this name", "rename one, or merge them")
		}
		group.Sequenced, _ = t.get("sequenced").bool()
		for _, chart := range t.get("charts").tables() {
			group.Addons = append(group.Addons, readChart(chart.table()))
		}
		for _, manifests := range t.get("manifests").tables() {
			group.Addons = append(group.Addons, readManifests(manifests.table()))
		}
		line := func(addon Addon) int { return t.r.problem(addon.Key, "", "").Line }
		slices.SortStableFunc(group.Addons, func(a, b Addon) int { return line(a) - line(b) })
		for _, addon := range group.Addons {
			if id := addon.Namespace + "/" + addon.Name; addon.Name != "" && releases[id] {
				t.r.add(child(addon.Key, "name"), "another add-on in the namespace "+addon.Namespace+" has this name", "rename one")
			} else {
				releases[id] = true
			}
			group.Deadline = max(group.Deadline, 2*addon.Timeout)
		}
		group.Deadline = t.get("deadline").duration(group.Deadline, time.Second)
		groups = append(groups, group)
	}
	return groups
}

func readAddon(t *table, longestName int) Addon {
	wait, stated := t.get("wait").bool()
	return Addon{
		NoWait:    stated && !wait,
		Key:       t.key,
		Name:      t.get("name").require(`name the release, as in name = "web"`).label(longestName),
		Namespace: cmp.Or(t.get("namespace").label(validation.DNS1123LabelMaxLength), "default"),
		Images:    t.get("images").distinct(value.image),
		Timeout:   t.get("timeout").duration(DefaultAddonTimeout, time.Second),
	}
}

func readChart(t *table) Addon {
	addon := readAddon(t, maxReleaseName)
	addon.Chart = readChartSource(t.get("chart").require(`give a folder, a .tgz, "oci://…", or a name with repo`), t.get("repo"), t.get("version"))
	for _, file := range t.get("values_files").items() {
		addon.Values = addon.Values.With(file.valuesFile())
	}
	addon.Values = addon.Values.With(t.get("values").helmValues())
	return addon
}

func readChartSource(chart, repo, version value) Chart {
	switch text := chart.string(); {
	case text == "":
		return Chart{}
	case strings.HasPrefix(text, "oci://"):
		refuse("has no effect on a chart in an OCI registry", "remove it", repo)
		// The name is not shown, since it may hold a password.
		if charts.CheckOCI(text) != nil {
			chart.fail("is not a chart in a registry", `write it like "oci://registry.example.com/charts/web", with any login in [registries]`)
		}
		return Chart{OCI: text, Version: version.chartVersion()}
	case strings.Contains(text, "://"):
		chart.fail("is a URL", `give the chart's name here, and the repository's URL in repo`)
		return Chart{}
	case repo.data != nil:
		if s, _ := repo.data.(string); strings.HasPrefix(s, "oci://") {
			repo.fail("is an OCI registry", `remove it, and write chart = "oci://host/path/`+text+`"`)
		} else if strings.Contains(text, "/") {
			chart.fail(quote(text)+" is not a chart's name", "write only what follows the last slash")
		}
		return Chart{Repo: repo.url(), Name: text, Version: version.chartVersion()}
	}
	path := chart.path()
	if path == "" {
		return Chart{}
	}
	switch info, err := chart.r.world.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		chart.fail(path+" does not exist", "name a folder or a .tgz, relative to the cluster file, or add repo for a chart in a repository")
	case err != nil:
		chart.fail(err.Error(), "name a folder or a .tgz that you can read")
	default:
		if info.IsDir() && !chart.r.world.Has(filepath.Join(path, "Chart.yaml")) {
			chart.fail(path+" has no Chart.yaml", "name the chart's own folder, or list plain manifests under [[addons.manifests]]")
		}
		refuse("has no effect on a chart that is a folder or a file", "remove it", version)
	}
	return Chart{Path: path}
}

func (v value) chartVersion() string {
	version := v.string()
	if err := charts.CheckVersion(version); err != nil {
		message, mend, _ := strings.Cut(err.Error(), "; ")
		v.fail(message, mend)
	}
	return version
}
