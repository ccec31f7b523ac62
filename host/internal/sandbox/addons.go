package sandbox

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/abi"
)

// maxReleaseName is Helm's limit.
const maxReleaseName = 53

// A plugin's URLs have no user, query or escapes, and no part of a path starts with a dot.
const urlAfterScheme = `[A-Za-z0-9][A-Za-z0-9.-]*(:\d{1,5})?(/[\w~-][\w.~-]*)*`

var (
	repoURL      = regexp.MustCompile(`^https://` + urlAfterScheme + `/?$`)
	ociChart     = regexp.MustCompile(`^oci://` + urlAfterScheme + `/[a-z0-9][a-z0-9._-]*$`)
	chartName    = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	templatePath = regexp.MustCompile(`^([\w-]+/)*[A-Za-z0-9][\w.-]*$`)
	chartVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)
	imageName    = regexp.MustCompile(`^` + urlAfterScheme + `(:\w[\w.-]*)?(@sha256:[a-f0-9]{64})?$`)
)

// Addons calls [abi.ExportAddons], or offers nothing if the module has none. Names
// in the answer are valid and distinct, no chart is a local path, values and
// manifests are JSON objects, and Secrets name only the manifest's credentials.
func (p *Plugin) Addons(ctx context.Context, req abi.AddonsRequest) (abi.AddonsResponse, error) {
	check := func(resp *abi.AddonsResponse) error {
		var c checker
		asManifests := len(resp.Manifests) > 0 && !slices.Contains(p.module.manifest.Supports, abi.KeyCSIChart)
		c.require(!req.Cluster.CSI || len(resp.Charts) > 0 || asManifests, "there is no chart for the storage driver")
		c.charts(resp.Charts)
		objects := map[string]bool{}
		c.secrets(resp.Secrets, p.module.manifest.Permissions.Credentials, objects)
		c.manifests(resp.Manifests, objects)
		if len(c.problems) > 0 {
			return fault("its add-ons are invalid: %s", strings.Join(c.problems, "; "))
		}
		return nil
	}
	if p.module.offersAddons {
		return call(ctx, p, abi.ExportAddons, req, check)
	}
	var nothing abi.AddonsResponse
	if err := check(&nothing); err != nil {
		return nothing, p.module.failure(abi.ExportAddons, err)
	}
	return nothing, nil
}

func isObject(valid json.RawMessage) bool { return len(valid) > 0 && valid[0] == '{' }

func (c *checker) once(what string, seen map[string]bool) {
	c.require(!seen[what], "the %s is there twice", what)
	seen[what] = true
}

func (c *checker) charts(charts []abi.Chart) {
	seen := map[string]bool{}
	for _, chart := range charts {
		it := "release " + chart.Name
		c.once(it, seen)
		c.require(dnsLabel.MatchString(chart.Name) && len(chart.Name) <= maxReleaseName, "the release name %q is not a DNS label of at most %d characters", chart.Name, maxReleaseName)
		c.require(dnsLabel.MatchString(chart.Namespace), "%s: the namespace %q is not a DNS label", it, chart.Namespace)
		if chart.Repo == "" {
			c.require(ociChart.MatchString(chart.Chart), "%s: it has no repo, and %q is not like oci://host/path", it, chart.Chart)
		} else {
			c.require(repoURL.MatchString(chart.Repo), "%s: the repo %q is not a plain https URL", it, chart.Repo)
			c.require(chartName.MatchString(chart.Chart), "%s: %q is not the name of a chart in a repo", it, chart.Chart)
		}
		c.require(chartVersion.MatchString(chart.Version), "%s: %q is not an exact version", it, chart.Version)
		c.require(chart.Values == nil || isObject(chart.Values), "%s: the values are not an object", it)
		for i, patch := range chart.Patches {
			c.require(templatePath.MatchString(patch.Template) && identifier.MatchString(patch.Kind) && isObject(patch.Merge),
				"%s: patch %d needs the path of a template, a kind and an object to merge", it, i+1)
		}
		for _, image := range chart.Images {
			c.require(imageName.MatchString(image), "%s: %q is not an image's name", it, image)
		}
	}
}

func (c *checker) secrets(secrets []abi.Secret, declared []abi.Credential, objects map[string]bool) {
	for _, secret := range secrets {
		it := "Secret " + secret.Namespace + "/" + secret.Name
		c.once(it, objects)
		c.require(dnsLabel.MatchString(secret.Namespace) && len(validation.IsDNS1123Subdomain(secret.Name)) == 0, "%s: the namespace or the name is not valid", it)
		for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
			c.require(len(validation.IsConfigMapKey(key)) == 0, "%s: %q cannot be a key", it, key)
			for _, part := range secret.Data[key] {
				ref := part.Secret
				if ref == nil {
					continue
				}
				c.require(part.Literal == "", "%s: a part of %q is both a literal and a secret", it, key)
				c.require(slices.Contains([]abi.Quoting{abi.QuoteNone, abi.QuoteJSON, abi.QuoteINI}, ref.Quote), "%s: the quoting %q is unknown", it, ref.Quote)
				c.require(slices.ContainsFunc(declared, func(d abi.Credential) bool { return d.Name == ref.Credential }), "%s: the manifest declares no credential %q", it, ref.Credential)
				c.text(it, string(ref.Part), "")
			}
		}
	}
}

func (c *checker) manifests(manifests []json.RawMessage, objects map[string]bool) {
	for i, raw := range manifests {
		var object struct {
			APIVersion, Kind string
			Metadata         struct{ Namespace, Name string }
		}
		err := json.Unmarshal(raw, &object)
		c.require(err == nil && object.APIVersion != "" && object.Kind != "" && object.Metadata.Name != "", "manifest %d is not an object with an apiVersion, a kind and a name", i+1)
		it := object.Kind + " " + object.Metadata.Namespace + "/" + object.Metadata.Name
		c.text(it, it+object.APIVersion, "")
		if group, _, grouped := strings.Cut(object.APIVersion, "/"); grouped {
			it += " of " + group
		}
		c.once(it, objects)
	}
}
