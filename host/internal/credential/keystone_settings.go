package credential

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const maxCloudsFile = 1 << 20

// keystoneSettings say how the user logs in.
type keystoneSettings struct {
	// source is where they came from, for messages.
	source string
	auth   gophercloud.AuthOptions
	region string
	// visibility is the catalog's interface: public, internal or admin.
	visibility string
	tls        *tls.Config
	ca         string
}

func findKeystoneSettings(declared abi.Credential, options Options) (*keystoneSettings, error) {
	w := options.World
	help := cmp.Or(declared.Help, "source the project's openrc file, or set OS_CLOUD")
	name, source := cmp.Or(options.Profile, w.Setting("OS_CLOUD")), "the OS_ variables"
	var entry keystoneEntry
	var caFile string
	var err error
	switch {
	case name != "":
		entry, caFile, source, err = fromCloudsFile(w, name)
	case w.Setting("OS_AUTH_URL") != "":
		entry = fromVariables(w)
	default:
		err = fatal(help, "no login was found (tried OS_CLOUD, and OS_AUTH_URL with OS_APPLICATION_CREDENTIAL_SECRET or OS_PASSWORD)")
	}
	if err != nil {
		return nil, err
	}
	s := &keystoneSettings{source: source}
	if caFile = cmp.Or(options.CAFile, w.Setting("OS_CACERT"), caFile); caFile != "" {
		if home := w.Home(); home != "" && strings.HasPrefix(caFile, "~/") {
			caFile = filepath.Join(home, caFile[2:])
		}
		if s.ca, _, err = readCA(w, caFile, "the setting that gives this path"); err != nil {
			return nil, err
		}
	}
	auth, place, secure, err := entry.parse(w, caFile)
	switch {
	case outside.Refused(err):
		return nil, unreadable(err, source, "")
	case err != nil:
		return nil, fatal("correct that", "reading %s: %s", source, withoutValues(err))
	case secure.InsecureSkipVerify:
		return nil, fatal("name the cloud's CA with cacert instead", "%s has verify: false, with which anyone on the way could take the login", source)
	case secure.RootCAs != nil && s.ca == "":
		return nil, fatal("set cacert in clouds.yaml itself", "%s takes its CA from a profile, where the cluster cannot be given it", source)
	case secure.RootCAs != nil || len(secure.Certificates) > 0:
		s.tls = secure
	}
	s.auth, s.region, s.visibility = auth, cmp.Or(options.Region, place.Region), string(place.Availability)
	// The clouds.yaml that a dashboard hands out has no password.
	if auth.Password+auth.ApplicationCredentialSecret+auth.TokenID == "" {
		s.auth.Password = w.Setting("OS_PASSWORD")
	}
	for _, secret := range []string{s.auth.Password, auth.ApplicationCredentialSecret} {
		if secret != "" {
			options.Chosen(secret)
		}
	}
	if auth.TokenID != "" {
		options.Found(auth.TokenID)
	}
	return s, s.tidy(help)
}

// tidy keeps one way of logging in, and one of each pair of an ID and a name.
// Keystone's own client takes settings that have both, and gophercloud does not.
func (s *keystoneSettings) tidy(help string) error {
	a := &s.auth
	address, err := url.Parse(a.IdentityEndpoint)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil {
		return fatal("write it like https://keystone.example.com:5000/v3", "the auth URL in %s is not an https:// or http:// one with no user", s.source)
	}
	a.IdentityEndpoint = withVersion(strings.TrimSuffix(strings.TrimRight(a.IdentityEndpoint, "/"), "/v2.0"), "v3")
	if a.DomainName == "" || a.DomainID != "" {
		a.DomainID, a.DomainName = cmp.Or(a.DomainID, "default"), ""
	}
	if scope := a.Scope; scope != nil && scope.ProjectName != "" && scope.DomainID+scope.DomainName == "" {
		scope.DomainID, scope.DomainName = a.DomainID, a.DomainName
	}
	if a.UserID != "" {
		a.Username, a.DomainID, a.DomainName = "", "", ""
	}
	switch application := a.ApplicationCredentialID+a.ApplicationCredentialName != ""; {
	case application && a.ApplicationCredentialSecret != "":
		a.Password, a.TokenID = "", ""
	case !application && a.Password != "":
		a.TokenID, a.ApplicationCredentialSecret = "", ""
	case !application && a.TokenID != "":
		s.auth = gophercloud.AuthOptions{IdentityEndpoint: a.IdentityEndpoint, TokenID: a.TokenID, Scope: a.Scope}
	default:
		return fatal(help, "no whole login is in %s (tried an application credential's ID with its secret, as in OS_APPLICATION_CREDENTIAL_SECRET, and a user with OS_PASSWORD)", s.source)
	}
	return nil
}

// fromVariables puts an openrc file's variables in the form of clouds.yaml.
// gophercloud's own reader of them knows neither the user's domain nor the project's.
func fromVariables(w outside.World) keystoneEntry {
	auth := map[string]string{}
	for _, key := range []string{
		"auth_url", "username", "user_id", "password", "token", "project_id", "project_name", "domain_id", "domain_name",
		"user_domain_id", "user_domain_name", "project_domain_id", "project_domain_name",
		"application_credential_id", "application_credential_name", "application_credential_secret",
	} {
		variable := "OS_" + strings.ToUpper(key)
		auth[key] = w.Setting(variable)
		if key == "project_id" || key == "project_name" {
			auth[key] = cmp.Or(auth[key], w.Setting(strings.Replace(variable, "PROJECT", "TENANT", 1)))
		}
	}
	text, _ := yaml.Marshal(map[string]map[string]map[string]map[string]string{"clouds": {"variables": {"auth": auth}}}) // strings cannot fail
	return keystoneEntry{name: "variables", clouds: text}
}

// fromCloudsFile finds the files by itself, since gophercloud tells neither which
// it read nor where the CA is.
func fromCloudsFile(w outside.World, name string) (entry keystoneEntry, caFile, source string, err error) {
	folders := []string{""}
	if w.IsComputer() {
		folders = append(folders, cmp.Or(w.Setting("XDG_CONFIG_HOME"), filepath.Join(w.Home(), ".config"))+"/openstack/", "/etc/openstack/")
	}
	var places [2][]string
	for _, folder := range folders {
		places[0], places[1] = append(places[0], folder+"clouds.yaml"), append(places[1], folder+"secure.yaml")
	}
	if path := w.Setting("OS_CLIENT_CONFIG_FILE"); path != "" {
		places = [2][]string{{path}, append([]string{filepath.Join(filepath.Dir(path), "secure.yaml")}, places[1]...)}
	}
	entry.name = name
	hasAuth := false
	for i, paths := range places {
		path, text, err := readFirst(w, paths)
		var file struct {
			Clouds map[string]struct {
				Auth   *struct{}
				CACert string
			}
		}
		if err == nil {
			err = yaml.Unmarshal(text, &file)
		}
		cloud, listed := file.Clouds[name]
		switch {
		case outside.Refused(err):
			return entry, "", "", unreadable(err, "clouds.yaml", "")
		case err != nil:
			return entry, "", "", fatal("correct that file", "reading %s: %s", path, withoutValues(err))
		case i == 0 && path == "":
			return entry, "", "", fatal("put one there, or name it in OS_CLIENT_CONFIG_FILE", "the cloud %q needs a clouds.yaml (tried %s)", name, strings.Join(paths, ", "))
		case i == 0 && !listed:
			return entry, "", "", fatal("name one of its entries", "%s has no cloud %q", path, name)
		case i == 0:
			entry.clouds, source = text, fmt.Sprintf("the cloud %q of %s", name, path)
		case listed:
			entry.secure = text
		}
		hasAuth, caFile = hasAuth || cloud.Auth != nil, cmp.Or(cloud.CACert, caFile)
	}
	if !hasAuth {
		return entry, "", "", fatal("add one, with auth_url and a login", "%s has no auth section", source)
	}
	return entry, caFile, source, nil
}

// readFirst returns no path if none of the files exists.
func readFirst(w outside.World, paths []string) (path string, text []byte, err error) {
	for _, path := range paths {
		if text, err := w.ReadStart(path, maxCloudsFile); !errors.Is(err, fs.ErrNotExist) {
			return path, text, err
		}
	}
	return "", nil, nil
}

var yamlValue = regexp.MustCompile("`[^`]*`|'[^']{2,}'")

// withoutValues drops what a YAML parser quotes of its input, which may be a password.
func withoutValues(err error) string {
	return strings.Join(strings.Fields(yamlValue.ReplaceAllString(err.Error(), "a value")), " ")
}
