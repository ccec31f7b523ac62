package credential

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/outside"
)

// azureCloud is the public cloud or a sovereign one.
type azureCloud struct {
	name string
	// aliases are its names for az and Terraform, in lower case.
	aliases                      []string
	authority, manager, audience string
}

var azureClouds = []azureCloud{
	{
		"AzurePublicCloud", []string{"azurecloud", "public", "global"},
		"https://login.microsoftonline.com", "https://management.azure.com", "https://management.core.windows.net/",
	},
	{
		"AzureUSGovernmentCloud", []string{"azureusgovernment", "usgovernment"},
		"https://login.microsoftonline.us", "https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net/",
	},
	{
		"AzureChinaCloud", []string{"china"},
		"https://login.chinacloudapi.cn", "https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn/",
	},
}

// azCloudName finds the setting that `az cloud set` writes.
var azCloudName = regexp.MustCompile(`(?m)^\[cloud\]\s*\n(?:[^\[\n].*\n|\n)*?name\s*[=:]\s*(\S+)`)

// findAzureCloud goes by a variable that names the cloud, then by the authority, and then by az's settings.
func findAzureCloud(w outside.World) (azureCloud, error) {
	const authorityVariable = "AZURE_AUTHORITY_HOST"
	authority := strings.TrimRight(w.Setting(authorityVariable), "/")
	if u, err := url.Parse(authority); err == nil && u.Scheme == "" && authority != "" {
		authority = "https://" + authority // as Azure's libraries for other languages have it
	}
	if u, err := url.Parse(authority); authority != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
		return azureCloud{}, fatal("write it like https://login.microsoftonline.us", "%s is not an https:// URL", authorityVariable)
	}
	name, source := firstVariable(w, "AZURE_ENVIRONMENT", "ARM_ENVIRONMENT", "AZURE_CLOUD_NAME")
	if path := filepath.Join(azDir(w), "config"); w.IsComputer() && name == "" && authority == "" {
		settings, _ := w.ReadStart(path, maxToolFile) // most have none
		if match := azCloudName.FindSubmatch(settings); match != nil {
			name, source = string(match[1]), path
		}
	}
	i := slices.IndexFunc(azureClouds, func(c azureCloud) bool {
		if name == "" {
			return strings.EqualFold(c.authority, authority)
		}
		return strings.EqualFold(c.name, name) || slices.Contains(c.aliases, strings.ToLower(name))
	})
	if i < 0 && name != "" {
		return azureCloud{}, fatal("set AZURE_ENVIRONMENT to AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud", "%s names the unknown cloud %q", source, name)
	}
	found := azureClouds[max(i, 0)]
	found.authority = cmp.Or(authority, found.authority)
	return found, nil
}

// azDir is where az keeps its settings and logins.
func azDir(w outside.World) string {
	return cmp.Or(w.Setting("AZURE_CONFIG_DIR"), filepath.Join(cmp.Or(w.Home(), "~"), ".azure"))
}

// firstVariable returns the first that is set, and its name.
func firstVariable(w outside.World, names ...string) (value, name string) {
	for _, name := range names {
		if value := w.Setting(name); value != "" {
			return value, name
		}
	}
	return "", ""
}
