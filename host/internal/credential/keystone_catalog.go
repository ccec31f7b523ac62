package credential

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
)

// apiVersions has, for each service, the version that a base URL ends in. A catalog
// may leave it out, or give it and then the project.
var apiVersions = map[string]string{
	"compute": "v2.1", "network": "v2.0", "image": "v2", "load-balancer": "v2",
	"block-storage": "v3", "block-store": "v3", "volumev3": "v3", "volume": "v3",
}

var versionedURL = regexp.MustCompile(`^[^/]*//[^/]+(/.*)?/v\d[\d.]*(/|$)`)

func withVersion(address, version string) string {
	if address = strings.TrimRight(address, "/"); versionedURL.MatchString(address) {
		return address
	}
	return address + "/" + version
}

func (k *keystone) Route(ctx context.Context, names []string) (Route, error) {
	login, s, err := k.login(ctx)
	if err != nil {
		return Route{}, err
	}
	route := Route{TLS: s.tls, Account: login.Project.ID}
	if len(names) == 0 {
		return route, nil
	}
	var regions []string
	found := map[string]string{}
	for _, service := range login.Catalog {
		for _, e := range service.Endpoints {
			if region := cmp.Or(e.RegionID, e.Region); e.Interface == s.visibility && apiVersions[service.Type] != "" {
				if regions = append(regions, region); (s.region == "" || s.region == region) && found[service.Type] == "" {
					found[service.Type] = e.URL
				}
			}
		}
	}
	slices.Sort(regions)
	regions = slices.Compact(regions)
	// Either would pass for a cloud in which nothing exists.
	setting := "OS_REGION_NAME"
	if k.declared.RegionKey != "" {
		setting = "cloud." + k.declared.RegionKey
	}
	if len(regions) == 0 {
		return route, fatal("check the project and the interface in "+s.source, "the cloud's catalog has no %s endpoint", s.visibility)
	} else if len(found) == 0 || s.region == "" && len(regions) > 1 {
		return route, fatal("set "+setting+" to one of "+strings.Join(regions, ", "), "the cloud's catalog has no region %q", s.region)
	}
	for _, name := range names {
		if found[name] == "" {
			continue
		}
		route.URL, route.Source = withVersion(found[name], apiVersions[name]), "the catalog's "+name+" endpoint"
		if strings.HasPrefix(s.auth.IdentityEndpoint, "https://") && !strings.HasPrefix(route.URL, "https://") {
			return route, fatal("if that network is safe, give the URL in [endpoints]", "%s is %s, to which the token would go unencrypted", route.Source, route.URL)
		}
		break
	}
	return route, nil
}
