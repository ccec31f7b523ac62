package handover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// papers are what the CLI needs besides the state, in order to go on where the controller stops.
type papers struct {
	// files are to be made, in this order.
	files []item
	// steps are shown before the release, and notices after it.
	steps, notices []string
}

// papers is given nil for a state that has left already.
func (r *release) papers(ctx context.Context, s *state.State) (*papers, error) {
	p, secret := &papers{}, map[string][]byte{}
	if name := r.object.Fleet.Secret; name != "" {
		found, err := r.core.Secrets(r.Namespace).Get(ctx, name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the Secret %s/%s: %w", r.Namespace, name, err)
		} else if err == nil {
			secret = found.Data
			p.notices = append(p.notices, fmt.Sprintf("The Secret %s/%s stays, with the keys %s. The CLI takes its variables from your environment; delete the Secret once you have what you need.",
				r.Namespace, name, strings.Join(slices.Sorted(maps.Keys(secret)), ", ")))
		}
	}
	wanted := &api.Cluster{ObjectMeta: r.object.ObjectMeta, File: runtime.DeepCopyJSON(r.object.File)}
	wanted.File["name"] = r.name
	r.spellOutDefaults(wanted.File, s)
	if r.file != nil {
		r.compare(p, wanted.File, secret)
		return p, nil
	}
	text, err := wanted.TOML()
	if err != nil {
		return nil, fmt.Errorf("%s makes no cluster file: %w", r.title(r.object.Name), err)
	}
	// Whatever else it is for, a value that is a key of the Secret may be a path.
	named := map[string]bool{}
	for key, leaf := range leaves(wanted.File) {
		if value, ok := leaf.value.(string); ok && !strings.HasSuffix(key, ".from_env") {
			named[strings.TrimPrefix(value, "./")] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(secret)) {
		path := filepath.Join(r.dir(), key)
		switch there, err := os.ReadFile(path); {
		case !named[key], err == nil && bytes.Equal(there, secret[key]):
		case !errors.Is(err, fs.ErrNotExist), strings.HasPrefix(key, "."), key == filepath.Base(r.Path):
			return nil, fmt.Errorf("the spec names the file %s of its Secret, and %s is taken or would be hidden; use an empty folder with -f, or write the cluster file yourself", key, path)
		default:
			p.files, p.steps = append(p.files, item{secret[key], path}), append(p.steps, "write "+path+" from the Secret")
		}
	}
	// It comes last, since once it is there a second run writes nothing.
	p.files, p.steps = append(p.files, item{text, r.Path}), append(p.steps, "write "+r.Path+" from the Cluster's spec")
	return p, nil
}

// spellOutDefaults adds the keys that only the controller has defaults for.
func (r *release) spellOutDefaults(file map[string]any, s *state.State) {
	dropLocal(file)
	options := table(file, "ccm")
	if options["placement"] != string(abi.PlacementHosted) {
		return
	}
	hosted := map[string]any{"namespace": r.Namespace}
	if s != nil && s.Components[ccm.Component].Facts[ccm.AgentImageFact] != "" {
		hosted["agent_image"] = s.Components[ccm.Component].Facts[ccm.AgentImageFact]
	}
	maps.Copy(hosted, table(options, "hosted"))
	options["hosted"] = hosted
}

// compare says where the user's file has fallen behind.
func (r *release) compare(p *papers, wanted map[string]any, secret map[string][]byte) {
	dropLocal(r.tree)
	lines := differences(r.tree, wanted, func(written, key string) bool {
		path, err := spec.ProviderPath(r.dir(), written)
		data, isFile := readPlain(path)
		held, isKey := secret[strings.TrimPrefix(key, "./")]
		return err == nil && isFile && isKey && bytes.Equal(data, held)
	})
	if len(lines) == 0 {
		return
	}
	p.steps = append(p.steps, "leave "+r.Path+" as it is, although it differs from the Cluster:")
	for _, line := range lines {
		p.steps = append(p.steps, "  "+line)
	}
	p.notices = append(p.notices, "Since "+r.Path+" differs from what the controller applied, read `slipway plan` before you apply.")
}

func (p *papers) write() error {
	for _, file := range p.files {
		err := os.MkdirAll(filepath.Dir(file.path), 0o700)
		if err == nil {
			err = atomicfile.Create(file.path, file.data, 0o600)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", file.path, err)
		}
	}
	return nil
}
