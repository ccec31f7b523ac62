package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

// right is the smallest thing that can be granted.
type right struct {
	// id covers all the data behind it, also what the words leave out.
	id                  string
	place, verb, object string
}

const (
	onComputer = "On this computer"
	inCluster  = "In the cluster"
)

// wording puts a grant into words.
type wording struct {
	*Grant
	cloud map[string]string
}

func identify(parts ...any) string {
	text, _ := json.Marshal(parts) // they are plain data
	return string(text)
}

func (w wording) rights() (all []right) {
	for _, endpoint := range w.Endpoints {
		all = append(all, w.atEndpoint(endpoint)...)
	}
	add := func(place, verb string, id ...any) {
		all = append(all, right{id: identify(id...), place: place, verb: verb})
	}
	for _, key := range w.Files {
		add(onComputer, "read the file named by "+w.key(key), "file", key)
	}
	for _, key := range w.PoolFiles {
		add(onComputer, "read the file named by "+w.poolKey(key), "pool file", key)
	}
	add(onComputer, "keep files in a folder of its own, in the cluster's state", "folder")
	for _, feature := range w.Features {
		verb := fmt.Sprintf("use the feature %q", feature)
		if feature == abi.FeatureLocalCloud {
			verb = "run machines of the local cloud, which amounts to ROOT ON THIS COMPUTER"
		}
		add(onComputer, verb, "feature", feature)
	}
	if slices.Contains(w.Interfaces, abi.InterfaceBootstrap) {
		add(onComputer, "name the addresses at which Slipway connects to the API server, and by SSH to machines that it made", "addresses")
		machines := "the cluster's machines"
		if w.Machines == abi.MachinesExisting {
			machines = "your own servers that the cluster file lists"
		}
		add(inCluster, "run anything as root on "+machines, "machines", w.Machines)
	}
	if slices.Contains(w.Interfaces, abi.InterfaceCCM) {
		add(onComputer, "have Helm charts and images downloaded from any server that it names, with your saved login for that server", "charts")
		add(inCluster, "install any image, chart or object, with an administrator's rights", "objects")
		for _, credential := range w.Credentials {
			add(inCluster, "hand to those images "+w.credential(credential), "secret", credential)
		}
	}
	return all
}

var urlKey = regexp.MustCompile(`\{([^{}]*)\}`)

func (w wording) atEndpoint(e abi.Endpoint) (all []right) {
	place, sent := w.address(e), w.sentTo(e)
	// Its name is there, since [endpoints] may lead a name to another address.
	bare := e
	bare.Rules = nil
	where := []any{bare, sent}
	for _, match := range urlKey.FindAllStringSubmatch(e.URL, -1) {
		where = append(where, w.Defaults[match[1]])
	}
	add := func(verb, object string, id ...any) {
		all = append(all, right{identify(where, id), place, verb, object})
	}
	if e.Credential != "" {
		add("use "+w.credential(sent), "", "credential")
	}
	for _, credential := range w.Credentials {
		if credential.Login == e.Name {
			add("log in with "+w.credential(credential), "", "login", credential)
		}
	}
	const claimed = "call even during a plan, on its own word that these change nothing"
	for _, read := range []bool{true, false} {
		for _, rule := range e.Rules {
			classify := func(object string, known bool) {
				verb := "change"
				if known {
					verb = "read"
				} else if rule.Read {
					verb = claimed
				}
				if known == read {
					add(verb, object, object, !known && rule.Read)
				}
			}
			for _, action := range rule.Actions {
				classify(action, capability.KnownRead(sent.Scheme, e, action))
			}
			for _, method := range rule.Methods {
				classify(method+" "+rule.Path, method == http.MethodGet || method == http.MethodHead)
			}
		}
	}
	return all
}

func (w wording) sentTo(e abi.Endpoint) abi.Credential {
	if i := slices.IndexFunc(w.Credentials, func(c abi.Credential) bool { return c.Name == e.Credential }); i >= 0 {
		return w.Credentials[i]
	}
	return abi.Credential{}
}

func (w wording) address(e abi.Endpoint) string {
	at := "At " + ascii(e.URL)
	switch {
	case e.Service != "":
		at = fmt.Sprintf("At Slipway's own service %q", e.Service)
	case len(e.Catalog) > 0:
		at = fmt.Sprintf("At the %s that your login names", strings.Join(e.Catalog, " or "))
	}
	for _, match := range urlKey.FindAllStringSubmatch(e.URL, -1) {
		at += fmt.Sprintf(", where %s is %s", match[0], w.key(match[1]))
		if text, has := w.Defaults[match[1]]; has {
			at += fmt.Sprintf(" or by default %+q", text)
		}
	}
	if e.URLEnv != "" {
		at += ", or at the URL in $" + e.URLEnv
	}
	return at
}

// ascii escapes letters that could pass for others in a host's name.
func ascii(text string) string {
	quoted := fmt.Sprintf("%+q", text)
	return quoted[1 : len(quoted)-1]
}

func (w wording) key(name string) string {
	if value, set := w.cloud[name]; set {
		return fmt.Sprintf("cloud.%s (now %+q)", name, value)
	}
	return "cloud." + name
}

// poolKey shows every pool's value, which the plugin's own example may have set when the key was no file yet.
func (w wording) poolKey(name string) string {
	var values []string
	for _, key := range slices.Sorted(maps.Keys(w.cloud)) {
		if pool, ok := strings.CutSuffix(key, ".cloud."+name); ok {
			values = append(values, fmt.Sprintf("%+q in %s", w.cloud[key], pool))
		}
	}
	if values == nil {
		return "a pool's cloud." + name
	}
	return fmt.Sprintf("a pool's cloud.%s (now %s)", name, strings.Join(values, ", "))
}

// logins are what the schemes find by themselves.
var logins = map[abi.Scheme]string{
	abi.SchemeAWS:        "your AWS credentials, found as the AWS CLI finds them",
	abi.SchemeGoogle:     "your Google application default credentials",
	abi.SchemeKeystone:   "your OpenStack login, from clouds.yaml or the OS_ variables",
	abi.SchemeAzure:      "your Azure login, from the AZURE_ or ARM_ variables or the az program",
	abi.SchemeVSphere:    "your vCenter login, from the GOVC_ or VSPHERE_ variables",
	abi.SchemeKubeconfig: "your kubeconfig's login, from $KUBEVIRT_KUBECONFIG, $KUBECONFIG or ~/.kube/config",
}

func (w wording) credential(c abi.Credential) string {
	var sources []string
	if c.FileKey != "" {
		sources = append(sources, "the secret in the file named by "+w.key(c.FileKey))
	}
	if len(c.Env) > 0 {
		sources = append(sources, "the secret in $"+strings.Join(c.Env, " or $"))
	}
	if c.Tool != "" {
		sources = append(sources, fmt.Sprintf("the token that %s has saved", c.Tool))
	}
	if login := logins[c.Scheme]; login != "" {
		sources = append(sources, login)
	}
	text := cmp.Or(strings.Join(sources, ", or else "), fmt.Sprintf("your %s login", c.Scheme))
	if len(c.UserEnv) > 0 {
		text += ", with the name in $" + strings.Join(c.UserEnv, " or $")
	}
	if len(c.Scopes) > 0 {
		text += fmt.Sprintf(", for the scopes %+q", strings.Join(c.Scopes, " "))
	}
	for _, choice := range []struct{ words, key string }{
		{"the login chosen by", c.ProfileKey}, {"the server named by", c.ServerKey}, {"the CA named by", c.CAKey},
	} {
		if choice.key != "" {
			text += fmt.Sprintf(", with %s %s", choice.words, w.key(choice.key))
		}
	}
	return text
}
