package capability

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

var (
	// kubeClosed are resources that make or hold credentials, or tell whose a token is.
	kubeClosed = []string{
		"certificatesigningrequests", "podcertificaterequests", "tokenreviews", "uploadtokenrequests", "tokencredentialrequests",
		"oauth*", "useroauth*", "tokens", "clusterregistrationtokens", "kubeconfigs",
	}
	// kubeSubresources are all that may be reached. Most others are a way into a pod, a machine or a node.
	kubeSubresources = []string{
		"", "status", "scale", "start", "stop", "restart", "pause", "unpause", "softreboot", "migrate", "addvolume", "removevolume",
		"expand-spec", "guestosinfo",
	}
)

// kubeTarget is what the API server takes a path for.
type kubeTarget struct{ resource, subresource string }

func parseKubePath(path []string) (target kubeTarget, err error) {
	if path[len(path)-1] == "" {
		path = path[:len(path)-1]
	}
	switch {
	case slices.Equal(path, []string{"version"}):
		return target, nil
	case len(path) > 0 && path[0] == "api":
		path = path[min(2, len(path)):]
	case len(path) > 0 && path[0] == "apis":
		path = path[min(3, len(path)):]
	default:
		return target, errors.New("it is outside /api, /apis and /version")
	}
	if len(path) > 2 && path[0] == "namespaces" {
		path = path[2:]
	}
	if len(path) > 0 {
		target.resource = strings.ToLower(path[0])
	}
	if len(path) > 2 {
		target.subresource = strings.Join(path[2:], "/")
	}
	return target, nil
}

func screenKubernetes(r *request, path []string) error {
	for name := range r.header {
		if key := strings.ReplaceAll(strings.ToLower(name), "_", "-"); strings.HasPrefix(key, "impersonate-") || strings.HasPrefix(key, "x-remote-") || key == "sec-websocket-protocol" {
			return fmt.Errorf("only the host may set the header %s", name)
		}
	}
	target, err := parseKubePath(path)
	switch {
	case err != nil:
		return err
	case target.resource == "watch" || r.url.Query().Has("watch"):
		return errors.New("a plugin may not watch")
	case target.resource == "proxy", listed(kubeClosed, target.resource), !slices.Contains(kubeSubresources, target.subresource):
		return errMints
	case target.resource == "secrets":
		return screenSecret(r)
	}
	return nil
}

// kubernetesWrites spares only the questions about a user's rights, which are not stored.
func kubernetesWrites(path []string) bool {
	return len(path) < 2 || path[0] != "apis" || path[1] != "authorization.k8s.io"
}

// screenSecret lets a plugin make, list and delete Secrets, in the one format from which the host can take their data.
func screenSecret(r *request) error {
	r.ofSecrets = true
	r.header.Set("Accept", "application/json")
	switch r.method {
	case http.MethodPatch:
		return errors.New("a patch can copy a Secret's data, or have an error quote it; use PUT")
	case http.MethodPost, http.MethodPut:
		r.header.Set("Content-Type", "application/json")
		var secret struct {
			Type string `json:"type"`
		}
		// The cluster fills a Secret of some types with a token, and accepts others as a login.
		if faults, err := kjson.UnmarshalStrict(r.body, &secret, kjson.DisallowDuplicateFields); err != nil || len(faults) > 0 || secret.Type != "" && secret.Type != "Opaque" {
			return errors.New("a Secret must be JSON, and of the type Opaque")
		}
	}
	return nil
}

func reviewKubernetes(r *request, got *reply, body []byte) ([]byte, error) {
	if !r.ofSecrets || !got.ok() || len(body) == 0 {
		return body, nil
	}
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil {
		return nil, errors.New("the reply about Secrets is not JSON")
	}
	emptySecret(object)
	items, _ := object["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		emptySecret(secret)
	}
	return json.Marshal(object)
}

// emptySecret drops others' annotations too, in which kubectl and its kin keep a copy of the data.
func emptySecret(secret map[string]any) {
	delete(secret, "data")
	delete(secret, "stringData")
	metadata, _ := secret["metadata"].(map[string]any)
	delete(metadata, "managedFields")
	annotations, _ := metadata["annotations"].(map[string]any)
	maps.DeleteFunc(annotations, func(key string, _ any) bool { return !strings.Contains(key, "slipway") })
}
