package collect

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Found is what Kubernetes objects say that a bundle cares about.
type Found struct {
	Uses []Use
	// Kinds are what their CRDs define, each as "group/version" and as "group/version/Kind".
	Kinds []string
}

// Use is a mention of an image.
type Use struct {
	// Image is as the object has it.
	Image string
	// Always says that the kubelet asks a registry even if the node has the image.
	Always bool
	// Guess says that the name is no container's, but a field called "image" of some other kind of object.
	Guess bool
}

// Read takes in a stream of YAML documents, or of JSON objects.
func (f *Found) Read(text []byte) error {
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		var object map[string]any
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f.Add(object)
	}
}

// Add takes in one object.
func (f *Found) Add(object map[string]any) {
	switch text(object, "kind") {
	case "ConfigMap", "Secret": // their keys are anyone's
	case "CustomResourceDefinition":
		for _, version := range tables(object, "spec", "versions") {
			served := text(object, "spec", "group") + "/" + text(version, "name")
			f.Kinds = append(f.Kinds, served, served+"/"+text(object, "spec", "names", "kind"))
		}
	default:
		f.walk(object)
	}
}

// walk looks for pods' specs at any depth, since custom resources hold them too.
func (f *Found) walk(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			f.walk(item)
		}
	case map[string]any:
		if text(value, "nodeSelector", "kubernetes.io/os") == "windows" {
			return
		}
		// A name with a path and a version is hardly anything but an image's.
		if name := text(value, "image"); strings.Contains(name, "/") && !untagged(name) && !strings.Contains(name, "://") {
			f.Uses = append(f.Uses, Use{Image: name, Guess: true})
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			switch key {
			case "containers", "initContainers", "ephemeralContainers":
				for _, container := range tables(value, key) {
					f.use(text(container, "image"), text(container, "imagePullPolicy"))
				}
			case "volumes":
				for _, volume := range tables(value, key) {
					f.use(text(volume, "image", "reference"), text(volume, "image", "pullPolicy"))
				}
			case "metadata":
			default:
				f.walk(value[key])
			}
		}
	}
}

func (f *Found) use(image, policy string) {
	if image == "" {
		return
	}
	name, _, hasDigest := strings.Cut(image, "@")
	latest := strings.HasSuffix(name, ":latest") || untagged(name) && !hasDigest
	f.Uses = append(f.Uses, Use{Image: image, Always: policy == "Always" || policy == "" && latest})
}

func untagged(image string) bool {
	return !strings.Contains(image[strings.LastIndex(image, "/")+1:], ":")
}

// text and tables are empty where the object has something else.
func text(object map[string]any, path ...string) string {
	found, _, _ := unstructured.NestedString(object, path...)
	return found
}

func tables(object map[string]any, path ...string) (all []map[string]any) {
	found, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	items, _ := found.([]any)
	for _, item := range items {
		if table, ok := item.(map[string]any); ok {
			all = append(all, table)
		}
	}
	return all
}
