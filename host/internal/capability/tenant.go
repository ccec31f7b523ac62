package capability

import (
	"strings"

	"github.com/slipway/slipway/host/internal/credential"
)

// publicHosts are those that a tenant reaches with no word from the administrator: the cloud's own. One in which
// [cloud] fills in the domain, or the whole host, is the tenant's choice.
func publicHosts(config Config) (hosts []string) {
	for _, declared := range config.Manifest.Permissions.Credentials {
		hosts = append(hosts, credential.PublicHosts(declared.Scheme)...)
	}
	for _, declared := range config.Manifest.Permissions.Endpoints {
		base, _, err := expand(declared.URL, stringsOf(config.Cloud))
		if err != nil {
			continue
		}
		labels := strings.Split(urlTemplate.FindStringSubmatch(declared.URL)[2], ".")
		if domain := strings.Join(labels[max(len(labels)-2, 0):], "."); !urlKey.MatchString(domain) {
			hosts = append(hosts, base.Host)
		}
	}
	return hosts
}
