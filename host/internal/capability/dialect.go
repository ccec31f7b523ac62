package capability

import "github.com/slipway/slipway/abi"

// dialect is what the host knows of the API behind a scheme. Any member may be zero.
type dialect struct {
	// screen refuses a request that no rule may allow. The path is below the base URL.
	screen func(r *request, path []string) error
	// review notes in a reply what its status does not say, and returns its body as
	// the plugin may see it.
	review func(r *request, got *reply, body []byte) ([]byte, error)
	// writes reports whether a POST changes something, whatever a rule claims.
	writes func(path []string) bool
	// caseless says that paths mean the same in any case.
	caseless bool
}

var dialects = map[abi.Scheme]dialect{
	abi.SchemeAzure:      {screen: screenAzure, review: reviewAzure, writes: azureWrites, caseless: true},
	abi.SchemeKubeconfig: {screen: screenKubernetes, review: reviewKubernetes, writes: kubernetesWrites},
	abi.SchemeVSphere:    {screen: screenVSphereREST, review: reviewVSphere},
}
