package state

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/host/internal/storage"
)

const kubernetesScheme = "kubernetes"

// Forms lists the ways to write a [Location], for messages.
const Forms = "s3://bucket/prefix, kubernetes://namespace/name or a folder"

// Location is where a store is: in a folder, in S3, or in a Secret.
type Location struct {
	// Dir is absolute.
	Dir string
	S3  storage.Address
	// Context is the kubeconfig's. The default is the current one.
	Namespace, Name, Context string
}

// IsURL reports whether text is meant as a URL, and not as a folder.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// ParseLocation reads a URL, or else a path from the current folder. Its errors do not quote the text.
func ParseLocation(text string) (l Location, err error) {
	switch scheme, _, _ := strings.Cut(text, "://"); {
	case text == "":
		err = errors.New("it is empty")
	case !IsURL(text):
		l.Dir, err = filepath.Abs(text)
	case storage.IsAddress(text):
		l.S3, err = storage.ParseAddress(text)
	case strings.EqualFold(scheme, kubernetesScheme):
		return parseSecretURL(text)
	default:
		err = errors.New("there is no such kind of store")
	}
	return l, err
}

func parseSecretURL(text string) (Location, error) {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || u.Fragment != "" {
		return Location{}, errors.New("it is not of the form kubernetes://namespace/name")
	}
	query, err := url.ParseQuery(u.RawQuery)
	l := Location{Namespace: u.Host, Name: strings.TrimSuffix(strings.TrimPrefix(u.Path, "/"), "/"), Context: query.Get("context")}
	switch {
	case validation.IsDNS1123Label(l.Namespace) != nil:
		return Location{}, errors.New("it does not start with a namespace's name")
	case validation.IsDNS1123Subdomain(l.Name) != nil:
		return Location{}, errors.New("what follows the namespace is not a name for a Secret")
	case err != nil || len(query) > 1 || len(query) == 1 && (l.Context == "" || len(query["context"]) > 1):
		return Location{}, errors.New("its only option is ?context=NAME")
	}
	return l, nil
}

func (l Location) String() string {
	switch {
	case l.S3.Bucket != "":
		return l.S3.String()
	case l.Namespace != "":
		u := url.URL{Scheme: kubernetesScheme, Host: l.Namespace, Path: "/" + l.Name}
		if l.Context != "" {
			u.RawQuery = url.Values{"context": {l.Context}}.Encode()
		}
		return u.String()
	}
	return l.Dir
}

// Open returns the store at a location. A Secret is reached with the user's kubeconfig.
func Open(l Location, options Options) Store {
	switch {
	case l.S3.Bucket != "":
		return inBucket(l.S3, options)
	case l.Namespace != "":
		client := sync.OnceValues(func() (rest.Interface, error) { return userClient(l.Context) })
		return newShared(l.String(), &secret{client: client, namespace: l.Namespace, name: l.Name}, nil, options)
	}
	return InFolder(l.Dir)
}

func userClient(context string) (rest.Interface, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // which would write
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig; set KUBECONFIG to that of the cluster which holds the state")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w; `kubectl config get-contexts` shows what ?context= can name", err)
	}
	// Only errors are decoded by the client.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.WarningHandler, config.QPS = "slipway", rest.NoWarnings{}, -1
	return rest.RESTClientFor(config)
}
