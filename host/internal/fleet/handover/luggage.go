package handover

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/spec"
)

// luggage gathers what a cluster turns out to need of this computer. It is safe for concurrent use.
type luggage struct {
	// dir is the cluster file's folder.
	dir string
	// given is the content of the user's own Secret. If that is set, nothing is gathered.
	given map[string][]byte

	mu    sync.Mutex
	items map[string]item
}

// item is one key of the Secret.
type item struct {
	data []byte
	// path is empty for a variable.
	path string
}

// stays reports whether a variable is about this computer, and not about the cluster.
func stays(variable string) bool {
	name := strings.ToUpper(variable)
	return strings.HasPrefix(name, "SLIPWAY_") || strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "XDG_") || name == "HOME"
}

// lend is [tenant.Tenant.Lend].
func (l *luggage) lend(name string, file bool) ([]byte, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found, ok := l.items[name]; ok || l.given != nil {
		return found.data, ok
	}
	if file {
		path := filepath.Join(l.dir, name)
		data, ok := readPlain(path)
		if ok {
			l.items[name] = item{data, path}
		}
		return data, ok
	}
	value := os.Getenv(name)
	if value == "" || stays(name) {
		return nil, false
	}
	if path, err := filepath.Abs(value); err == nil && strings.ContainsRune(value, filepath.Separator) {
		if key, ok := l.pack(path); ok {
			value = key
		}
	}
	l.items[name] = item{data: []byte(value)}
	return []byte(value), true
}

var notInKey = regexp.MustCompile(`[^\w.-]|^\.+`)

// pack returns the key under which the Secret has a file.
func (l *luggage) pack(path string) (key string, ok bool) {
	data, ok := readPlain(path)
	if !ok {
		return "", false
	}
	base := notInKey.ReplaceAllString(filepath.Base(path), "_")
	if l.given != nil {
		for _, key := range slices.Sorted(maps.Keys(l.given)) {
			if bytes.Equal(l.given[key], data) {
				return key, true
			}
		}
		return base, true
	}
	for n := 1; ; n++ {
		if key = base; n > 1 {
			key = fmt.Sprintf("%d-%s", n, base)
		}
		// A file beside the cluster file may yet be asked for by its bare name, and a variable by its own.
		beside := filepath.Join(l.dir, key)
		_, shadows := readPlain(beside)
		if taken, ok := l.items[key]; ok && taken.path == path || !ok && (!shadows || beside == path) && os.Getenv(key) == "" {
			l.items[key] = item{data, path}
			return key, true
		}
	}
}

// readPlain passes over what no Secret could hold.
func readPlain(path string) ([]byte, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > corev1.MaxSecretSize {
		return nil, false
	}
	data, err := os.ReadFile(path)
	return data, err == nil
}

// mend packs the files that problems are about, and puts their keys in the place of their paths.
// It reports whether that has changed anything.
func (l *luggage) mend(file map[string]any, problems []host.Problem) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := leaves(file)
	for _, problem := range problems {
		written, ok := all[problem.Key].value.(string)
		if _, packed := l.items[written]; !ok || packed || problem.Key == "provider" {
			continue
		}
		if path, err := spec.ProviderPath(l.dir, written); err == nil {
			if key, ok := l.pack(path); ok && key != written && l.given[written] == nil {
				all[problem.Key].set(key)
				changed = true
			}
		}
	}
	return changed
}

var bucketVariables = []string{
	"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "SLIPWAY_S3_ADDRESSING",
}

// takeVariables adds those that no plan asks for: of a phase that the controller is not to reach yet, or for backups.
func (l *luggage) takeVariables(file map[string]any) {
	var names []string
	if file["backups"] != nil {
		names = slices.Clone(bucketVariables)
	}
	for key, leaf := range leaves(file) {
		if name, ok := leaf.value.(string); ok && strings.HasSuffix(key, ".from_env") {
			names = append(names, name)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		if value := os.Getenv(name); value != "" && l.given == nil {
			l.items[name] = item{data: []byte(value)}
		}
	}
}

// checkLogins refuses a file that has logins for more than the cluster. A kubeconfig may well have the administrator's own.
func (l *luggage) checkLogins() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(l.items)) {
		var logins struct {
			Contexts, Users []json.RawMessage
			Clouds          map[string]json.RawMessage
		}
		found := l.items[key]
		if found.path == "" || yaml.Unmarshal(found.data, &logins) != nil {
			continue
		}
		if logins.Contexts != nil && len(logins.Users) > 1 || len(logins.Clouds) > 1 {
			return fmt.Errorf("%s has several logins, and the namespace would get them all; name a copy with only this cluster's, "+
				"as `kubectl config view --minify --flatten` makes of a kubeconfig, or name a Secret with --secret", found.path)
		}
	}
	return nil
}

// contents returns the Secret's data, and a line for each key that says where it comes from.
func (l *luggage) contents() (data map[string][]byte, lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	data = map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(l.items)) {
		data[key] = l.items[key].data
		if path := l.items[key].path; path != "" {
			lines = append(lines, fmt.Sprintf("  the file %s, as %s", path, key))
		} else {
			lines = append(lines, "  the variable "+key)
		}
	}
	return data, lines
}
