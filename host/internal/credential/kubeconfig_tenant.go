package credential

import (
	"cmp"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// loadConfinedKubeconfig is [loadKubeconfig] for a tenant.
func loadConfinedKubeconfig(w outside.World, declared abi.Credential, path string) (*clientcmdapi.Config, string, error) {
	setting := "cloud." + declared.FileKey
	if path == "" {
		switch path, setting = firstVariable(w, kubevirtVariable, clientcmd.RecommendedConfigPathEnvVar); {
		case path == "":
			return nil, "", fatal("put one in the cluster's Secret, as "+kubevirtVariable, "no kubeconfig was found (tried %s%s and KUBECONFIG)", keyTried(declared.FileKey), kubevirtVariable)
		case setting == kubevirtVariable && !w.Has(path) && !strings.HasPrefix(path, "/"):
			return kubeconfigIn(path)
		}
	}
	content, err := w.ReadFile(path)
	if err != nil {
		return nil, "", unreadable(err, "the kubeconfig", "correct "+setting)
	}
	file, err := clientcmd.Load(content)
	if err != nil {
		// The parser's message may quote a token.
		return nil, "", fatal("see what `kubectl config view` says of it", "%s is not a kubeconfig", path)
	}
	return file, path, nil
}

// confine leaves nothing in a context for client-go to open or to run. A file that it names is a key of the Secret.
func (c *kubeContext) confine(w outside.World) (err error) {
	inline := func(path *string, data *[]byte) {
		if *path != "" && len(*data) == 0 {
			var failure error
			*data, failure = w.ReadFile(*path)
			err = cmp.Or(err, failure)
		}
		*path = ""
	}
	for _, user := range c.file.AuthInfos {
		if user.Exec != nil {
			return refuseLogin(w, "", c.source+" has an exec helper, and a controller runs no program for a cluster",
				"use a kubeconfig that holds a service account's token or a client certificate")
		}
		token := []byte(user.Token)
		inline(&user.TokenFile, &token)
		inline(&user.ClientCertificate, &user.ClientCertificateData)
		inline(&user.ClientKey, &user.ClientKeyData)
		user.Token = strings.TrimSpace(string(token))
	}
	for _, cluster := range c.file.Clusters {
		inline(&cluster.CertificateAuthority, &cluster.CertificateAuthorityData)
	}
	if err != nil {
		return unreadable(err, "a file that "+c.source+" names", "put it in the cluster's Secret, or use `kubectl config view --flatten`")
	}
	return nil
}
