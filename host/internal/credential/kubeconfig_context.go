package credential

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// kubevirtVariable holds a path or, as machine-controller's users have it, the kubeconfig itself.
const kubevirtVariable = "KUBEVIRT_KUBECONFIG"

// kubeContext is the one context of the user's kubeconfig that is used.
type kubeContext struct {
	// source is where it came from, for messages.
	source    string
	namespace string
	file      *clientcmdapi.Config
	rest      *rest.Config
}

func (c *kubeContext) faulty(err error) error {
	if err == nil {
		return nil
	}
	return fatal("see whether kubectl works with it", "reading %s: %s", c.source, withoutValues(err))
}

func findKubeContext(declared abi.Credential, options Options) (*kubeContext, error) {
	file, source, err := loadKubeconfig(options.World, declared, options.File)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(options.Profile, file.CurrentContext)
	if file.Contexts[name] == nil {
		mend := "choose one with `kubectl config use-context`"
		if declared.ProfileKey != "" {
			mend = "name one in cloud." + declared.ProfileKey
		}
		return nil, fatal(mend, "%s has no context %q, but only %q", source, name, slices.Sorted(maps.Keys(file.Contexts)))
	}
	file.CurrentContext = name
	c := &kubeContext{source: fmt.Sprintf("the context %q of %s", name, source), namespace: file.Contexts[name].Namespace, file: file}
	if err := clientcmdapi.MinifyConfig(file); err != nil {
		return nil, c.faulty(err)
	}
	if !options.World.IsComputer() {
		if err := c.confine(options.World); err != nil {
			return nil, err
		}
	}
	for _, user := range file.AuthInfos {
		options.Found(user.Token)
		options.Chosen(user.Password)
		options.Hide(string(user.ClientKeyData))
		if user.AuthProvider != nil {
			return nil, fatal("log in with an exec helper, such as kubelogin", "%s has an auth-provider, which Slipway cannot use", c.source)
		}
	}
	for _, cluster := range file.Clusters {
		if proxy, err := url.Parse(cluster.ProxyURL); err != nil {
			return nil, c.faulty(errors.New("its proxy-url is malformed")) // and may hold a password
		} else if password, set := proxy.User.Password(); set {
			options.Hide(password)
		}
	}
	// Unlike kubectl's loader, this never falls back on a pod's own service account or on localhost.
	c.rest, err = clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	return c, c.faulty(err)
}

func loadKubeconfig(w outside.World, declared abi.Credential, path string) (file *clientcmdapi.Config, source string, err error) {
	if !w.IsComputer() {
		return loadConfinedKubeconfig(w, declared, path)
	}
	isFile := func(path string) bool {
		_, err := w.Stat(path)
		return err == nil || errors.Is(err, fs.ErrPermission)
	}
	paths, setting := []string{path}, "cloud."+declared.FileKey
	if path == "" {
		var value string
		switch value, setting = firstVariable(w, kubevirtVariable, clientcmd.RecommendedConfigPathEnvVar); {
		case value == "":
			paths = []string{filepath.Join(cmp.Or(w.Home(), "~"), ".kube", "config")}
		case setting != kubevirtVariable:
			paths = filepath.SplitList(value)
		case isFile(value):
			paths = []string{value}
		default:
			return kubeconfigIn(value)
		}
	}
	source = strings.Join(paths, " and ")
	if !slices.ContainsFunc(paths, isFile) {
		if setting != "" {
			return nil, "", fatal("correct "+setting, "there is no kubeconfig at %s", source)
		}
		return nil, "", fatal(cmp.Or(declared.Help, "set KUBECONFIG"), "no kubeconfig was found (tried %s%s, KUBECONFIG and %s)", keyTried(declared.FileKey), kubevirtVariable, source)
	}
	if file, err = (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load(); errors.Is(err, fs.ErrPermission) {
		return nil, "", fatal("make it readable", "reading the kubeconfig: %v", err)
	} else if err != nil {
		// The parser's message may quote a token.
		return nil, "", fatal("see what `kubectl config view` says of it", "%s is not a kubeconfig", source)
	}
	return file, source, nil
}

func kubeconfigIn(value string) (*clientcmdapi.Config, string, error) {
	content, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		content = []byte(value)
	}
	file, err := clientcmd.Load(content)
	if err != nil {
		return nil, "", fatal("put a path there, or a kubeconfig, plain or in base64", "%s neither names a file nor holds a kubeconfig", kubevirtVariable)
	}
	return file, kubevirtVariable, nil
}

// selfContained is [abi.PartKubeconfig].
func (c *kubeContext) selfContained(w outside.World, hide func(...string)) (string, error) {
	const mend = "use a kubeconfig that holds a service account's token or a client certificate"
	file := c.file.DeepCopy()
	if err := clientcmdapi.FlattenConfig(file); err != nil {
		return "", c.faulty(err)
	}
	for _, user := range file.AuthInfos {
		if user.TokenFile != "" {
			token, err := w.ReadStart(user.TokenFile, maxToken)
			if err != nil {
				return "", c.faulty(err)
			}
			user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
		}
		if user.Exec != nil && user.Token == "" && len(user.ClientKeyData) == 0 {
			return "", fatal(mend, "the cluster needs a login of its own, and cannot run %s, the helper of %s", user.Exec.Command, c.source)
		}
		user.Exec, user.Extensions = nil, nil
		hide(user.Token, string(user.ClientKeyData))
	}
	// Tools note times in extensions, and each change would restart the cluster's controllers.
	file.Preferences, file.Extensions, file.Contexts[file.CurrentContext].Extensions = clientcmdapi.Preferences{}, nil, nil
	for _, cluster := range file.Clusters {
		cluster.Extensions = nil
	}
	text, err := clientcmd.Write(*file)
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	return string(text), c.faulty(err)
}
