package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// Object is a Kubernetes object, as JSON's types.
type Object map[string]any

// Kind is the object's kind, with its API group after a dot if that is not the core one.
func (o Object) Kind() string {
	kind, _ := o["kind"].(string)
	version, _ := o["apiVersion"].(string)
	if group, _, named := strings.Cut(version, "/"); named {
		return kind + "." + group
	}
	return kind
}

func (o Object) meta(key string) string {
	metadata, _ := o["metadata"].(map[string]any)
	text, _ := metadata[key].(string)
	return text
}

// String tells it from the other objects of a release, as in "Deployment.apps web/web".
func (o Object) String() string {
	return o.Kind() + " " + strings.TrimPrefix(o.meta("namespace")+"/"+o.meta("name"), "/")
}

// ParseObjects reads documents of YAML or JSON, and opens any List among them.
func ParseObjects(text []byte) (objects []Object, err error) {
	documents, err := yamlDocuments(text)
	for i, document := range documents {
		var object Object
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		_ = decoder.Decode(&object) // what is no mapping lacks a kind
		found := []Object{object}
		if items, listed := object["items"].([]any); listed && strings.HasSuffix(fmt.Sprint(object["kind"]), "List") {
			found = nil
			for _, item := range items {
				members, _ := item.(map[string]any)
				found = append(found, members)
			}
		}
		for _, object := range found {
			kind, _ := object["kind"].(string)
			if version, _ := object["apiVersion"].(string); version == "" || kind == "" || object.meta("name") == "" {
				return nil, fmt.Errorf("its object %d lacks an apiVersion, a kind or a metadata.name", i+1)
			}
		}
		objects = append(objects, found...)
	}
	return objects, err
}

func readManifests(t *table) Addon {
	addon := readAddon(t, maxReleaseName-len(DefinitionsSuffix))
	seen, whole := map[string]bool{}, len(t.r.problems)
	add := func(v value, origin string, text []byte) {
		objects, err := ParseObjects(text)
		if err != nil {
			v.fail(origin+"cannot be read: "+err.Error(), "correct it; only Kubernetes objects belong here")
		}
		for _, object := range objects {
			if seen[object.String()] {
				v.fail(origin+"has "+object.String()+" a second time", "remove one")
			}
			seen[object.String()] = true
		}
		addon.Objects = append(addon.Objects, objects...)
	}
	files, content := t.get("files"), t.get("content")
	for _, item := range files.items() {
		for _, path := range item.manifestFiles() {
			if text, err := t.r.world.ReadFile(path); err != nil {
				item.fail(err.Error(), "name files that you can read")
			} else {
				add(item, path+" ", text)
			}
		}
	}
	add(content, "", []byte(content.string()))
	if len(addon.Objects) == 0 && len(t.r.problems) == whole {
		if files.require("list files or folders of manifests, or write the objects in content"); files.data != nil {
			files.fail("holds no object", "name files that end in .yaml, .yml or .json, or remove this add-on")
		}
	}
	return addon
}

// manifestFiles reads the path of a file, or of a folder whose files of YAML and JSON are meant.
func (v value) manifestFiles() (paths []string) {
	root := v.path()
	if root == "" {
		return nil
	} else if info, err := v.r.world.Stat(root); err != nil || !info.IsDir() {
		return []string{root}
	}
	if err := fs.WalkDir(v.r.world.Folder(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.Name()[0] == '.' && entry.IsDir():
			return fs.SkipDir
		case entry.Name()[0] != '.' && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)):
			paths = append(paths, filepath.Join(root, name))
		}
		return err
	}); err != nil {
		v.fail(err.Error(), "name a folder that you can read")
	}
	return paths
}
