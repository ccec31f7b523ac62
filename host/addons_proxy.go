package host

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/chart"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// surroundings are what the pods of a provider's add-ons need in order to reach the
// cloud's API: the proxy and the CAs that the CCM has. The zero value adds nothing.
type surroundings struct {
	secrets []abi.Secret
	pods    *chart.PodAdditions
	// given is what the plan says of a login among them.
	given string
}

func (r *resolver) surroundings(offer abi.AddonsResponse) (around surroundings) {
	const variablesName, casName, casDir = "slipway-environment", "slipway-trusted-cas", "/etc/slipway-trusted-cas"
	setup := r.state.Setup
	cas := setup.Nodes[r.spec.Pools[0].Name].TrustedCAs
	namespaces := podNamespaces(offer)
	// They change no image, so a bundle can do without them.
	if r.blind || len(namespaces) == 0 || setup.Proxy.URL == "" && len(cas) == 0 {
		return around
	}
	variables := map[string]abi.Text{}
	for _, variable := range r.proxyForPods() {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = abi.Text{{Literal: value}}
	}
	if setup.Proxy.Login != (state.Login{}) {
		around.given = ", and it is given the proxy's login"
	}
	around.pods = &chart.PodAdditions{
		// Pods read both only when they start. The digest has the login's slow fingerprints, and not its text.
		Annotations: map[string]string{"slipway/environment": digestOf(setup.Proxy, provision.Peers(r.state), cas)[:16]},
		EnvFrom:     []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: variablesName}}}},
	}
	each := []abi.Secret{{Name: variablesName, Data: variables}}
	if len(cas) > 0 {
		variables["SSL_CERT_DIR"] = abi.Text{{Literal: casDir + ":/etc/ssl/certs"}}
		each = append(each, abi.Secret{Name: casName, Data: map[string]abi.Text{"trusted-cas.pem": {{Literal: strings.Join(cas, "")}}}})
		around.pods.Volumes = []corev1.Volume{{Name: casName, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: casName}}}}
		around.pods.VolumeMounts = []corev1.VolumeMount{{Name: casName, MountPath: casDir, ReadOnly: true}}
	}
	for _, namespace := range namespaces {
		for _, secret := range each {
			secret.Namespace = namespace
			around.secrets = append(around.secrets, secret)
		}
	}
	return around
}

func podNamespaces(offer abi.AddonsResponse) (namespaces []string) {
	for _, from := range offer.Charts {
		namespaces = append(namespaces, from.Namespace)
	}
	for _, object := range offer.Manifests {
		if namespace, is := chart.Workload(object); is {
			namespaces = append(namespaces, cmp.Or(namespace, providerNamespace))
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// proxyForPods returns the proxy's variables, as NAME=value. They hold any login,
// since a pod with a network of its own cannot reach the relay on its node's loopback.
func (r *resolver) proxyForPods() []string {
	s := r.state
	proxy := state.Proxy{URL: s.Setup.Proxy.URL, NoProxy: s.Setup.Proxy.NoProxy}
	if login := s.Setup.Proxy.Login; login != (state.Login{}) {
		texts := s.Texts()
		password := string(texts[login.Password])
		encoded := url.UserPassword(string(texts[login.User]), password).String()
		proxy.URL = strings.Replace(proxy.URL, "://", "://"+encoded+"@", 1)
		r.secrets.Add(encoded)
		r.hidden = append(r.hidden, password, encoded)
	}
	// The API server's own address is left out: a plan may not know it, and pods go by its Service.
	return recipe.Node{Cluster: s.Cluster, Proxy: proxy, Peers: provision.Peers(s)}.Environment()
}
