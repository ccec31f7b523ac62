package credential

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// The services that a cloud's own scheme goes to. Those that hand out tokens or
// keep secrets are left out.
var (
	googleHosts = []string{"compute.googleapis.com", "iam.googleapis.com", "cloudresourcemanager.googleapis.com"}
	catalogs    = map[abi.Scheme][]string{
		abi.SchemeKeystone:   {"compute", "network", "image", "load-balancer", "block-storage", "block-store", "volumev3", "volume"},
		abi.SchemeAzure:      {abi.CatalogResourceManager},
		abi.SchemeVSphere:    {abi.CatalogVCenter},
		abi.SchemeKubeconfig: {abi.CatalogKubernetes},
	}
)

// googleOverride starts the variables with which gcloud's users replace a service's URL.
const googleOverride = "CLOUDSDK_API_ENDPOINT_OVERRIDES_"

// CheckDestination says whether a manifest may send a credential, which is zero if
// there is none, to an endpoint. One that the host finds by itself, with no key or
// variable that the manifest shows, goes only to its own cloud. Nor may the manifest
// pick the variable that overrides the URL: any that holds one would lead it astray.
func CheckDestination(sent abi.Credential, e abi.Endpoint) error {
	var hosts []string
	var override string
	host, _, _ := strings.Cut(strings.TrimPrefix(e.URL, "https://"), "/")
	switch catalogNames := catalogs[sent.Scheme]; {
	case catalogNames != nil:
		if len(e.Catalog) == 0 || e.URLEnv != "" || slices.ContainsFunc(e.Catalog, func(name string) bool { return !slices.Contains(catalogNames, name) }) {
			return fmt.Errorf("its credential needs a catalog, of some of %q, and no url_env", catalogNames)
		}
		return nil
	case len(e.Catalog) > 0:
		return fmt.Errorf("the scheme %s has no catalog", sent.Scheme)
	case sent.Scheme == abi.SchemeGoogle:
		service, _, _ := strings.Cut(host, ".")
		hosts, override = googleHosts, googleOverride+strings.ToUpper(service)
	case sent.Tool != "":
		hosts, override = []string{tools[sent.Tool].host}, tools[sent.Tool].urlVariable
	case e.URLEnv == "":
		return nil
	case sent.Scheme == abi.SchemeAWS:
		return fmt.Errorf("the scheme %s knows where to look, and takes no url_env", sent.Scheme)
	default:
		return checkVariable(e.URLEnv)
	}
	if !slices.Contains(hosts, host) {
		return fmt.Errorf("its credential goes only to %s", strings.Join(hosts, " or "))
	}
	if e.URLEnv != "" && e.URLEnv != override {
		return fmt.Errorf("with its credential, url_env can only be %s", override)
	}
	return nil
}

var (
	googleMinting = regexp.MustCompile(`(?i)/serviceAccounts/[^/]+(/keys(:upload)?|:(sign|generate)\w+)/?$`)
	// A batch's body holds any other request, and an OAuth client's secret can be read.
	googleClosed = regexp.MustCompile(`(?i)^/batch(/|$)|/oauthClients/`)
)

// Mints reports whether a request under a scheme is known to be able to make or reveal
// a credential. The path is unescaped.
func Mints(scheme abi.Scheme, method, path string) bool {
	return scheme == abi.SchemeGoogle && (googleClosed.MatchString(path) || method == http.MethodPost && googleMinting.MatchString(path))
}
