package provision

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// Adopt makes the file's settings for machines those that are wanted, and returns the secrets
// among them. Its problems are variables that cannot be used; it has then adopted the rest.
func Adopt(s *state.State, file *spec.Cluster) (secrets []string, problems spec.Problems) {
	a := adoption{state: s, file: file, files: map[spec.NodeFile]state.File{}, texts: map[state.Fingerprint]string{}}
	setup := &s.Setup
	setup.Proxy = state.Proxy{URL: file.Proxy.URL, NoProxy: file.Proxy.NoProxy, Login: a.login("proxy", file.Proxy.Login)}
	setup.Registries = map[string]state.Registry{}
	for _, name := range slices.Sorted(maps.Keys(file.Registries)) {
		registry := file.Registries[name]
		setup.Registries[name] = state.Registry{Mirrors: registry.Mirrors, PlainHTTP: registry.PlainHTTP, Login: a.login(name, registry.Login)}
	}

	// The machines of a pool that has been dropped stay as they are until they go.
	nodes := map[string]state.Node{}
	for _, m := range s.Roster.Machines {
		if node, set := setup.Nodes[m.Pool]; set {
			nodes[m.Pool] = node
		}
	}
	setup.Nodes, setup.Kubeadm = nodes, maps.Clone(file.Kubeadm)
	for _, pool := range file.Pools {
		want := file.Node.With(pool.Node)
		if pool.Role == abi.RoleBastion {
			want = spec.Node{SSHKeys: want.SSHKeys, TrustedCAs: want.TrustedCAs}
		}
		if pool.Role == abi.RoleControlPlane && file.KubeVIP != nil {
			want = want.With(spec.Node{Files: kubeVIPFiles(s, *file.KubeVIP)})
		}
		node := a.node(want)
		if nodes[pool.Name] = node; digest(node) == digest(state.Node{}) {
			delete(nodes, pool.Name)
		}
		for _, component := range recipe.StaticPods {
			if tuning, set := setup.Kubeadm[component]; set && pool.Role == abi.RoleControlPlane {
				tuning.Files = a.readBy(node.Files, "", tuning)
				setup.Kubeadm[component] = tuning
			}
		}
	}
	return a.secrets, a.problems
}

type adoption struct {
	state *state.State
	file  *spec.Cluster
	// files spares each pool the slow fingerprints of those that all have.
	files    map[spec.NodeFile]state.File
	texts    map[state.Fingerprint]string
	secrets  []string
	problems spec.Problems
}

func (a *adoption) note(err error) {
	problems, _ := errors.AsType[spec.Problems](err)
	a.problems = append(a.problems, problems...)
}

func (a *adoption) login(of string, login spec.Login) state.Login {
	if login == (spec.Login{}) {
		return state.Login{}
	}
	user, password, err := a.file.RevealLogin(login)
	a.note(err)
	a.secrets = append(a.secrets, password, user+":"+password)
	return state.Login{User: a.state.Keep("user of "+of, user), Password: a.state.Keep("password of "+of, password)}
}

func (a *adoption) nodeFile(file spec.NodeFile) state.File {
	adopted, done := a.files[file]
	if !done {
		text, err := a.file.Reveal(file.Content)
		a.note(err)
		adopted = state.File{Path: file.Path, Mode: file.Mode, Content: a.state.Keep(file.Path, text), Secret: file.Content.Variable != ""}
		if a.files[file], a.texts[adopted.Content] = adopted, text; adopted.Secret {
			a.secrets = append(a.secrets, text)
		}
	}
	return adopted
}

func (a *adoption) node(want spec.Node) state.Node {
	node := state.Node{SSHKeys: want.SSHKeys, TrustedCAs: want.TrustedCAs, Packages: want.Packages, Sysctls: want.Sysctls, Commands: want.Commands}
	for _, file := range want.Files {
		node.Files = append(node.Files, a.nodeFile(file))
	}
	// The order of the file's entries must not restart anything.
	slices.SortFunc(node.Files, func(a, b state.File) int { return strings.Compare(a.Path, b.Path) })
	for _, unit := range want.Units {
		node.Units = append(node.Units, state.Unit{Name: unit.Name, Files: a.readBy(node.Files, unit.Name, state.Tuning{}, unit.RestartOn...)})
	}
	node.KubeletFiles = a.readBy(node.Files, "kubelet.service", a.file.Kubeadm[state.Kubelet])
	node.ContainerdFiles = a.readBy(node.Files, "containerd.service", state.Tuning{})
	return node
}

// readBy returns the files that a program reads: its unit's own, if it has a unit, those
// that its flags, its patch or more texts name, and those that any of these name in turn.
func (a *adoption) readBy(files []state.File, unit string, tuning state.Tuning, more ...string) []state.File {
	texts := slices.Concat(slices.Collect(maps.Values(tuning.Args)), []string{tuning.Patch}, more)
	read := map[string]bool{}
	for i := 0; i < len(texts); i++ {
		for _, file := range files {
			own := unit != "" && (file.Path == spec.UnitDir+unit || strings.HasPrefix(file.Path, spec.UnitDir+unit+".d/"))
			if !read[file.Path] && (own || mentions(texts[i], file.Path)) {
				read[file.Path], texts = true, append(texts, a.texts[file.Content])
			}
		}
	}
	if len(read) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(files), func(file state.File) bool { return !read[file.Path] })
}

// mentions reports whether a text has a path whole, and not as part of a longer one.
func mentions(text, path string) bool {
	return strings.Contains(text, path) && regexp.MustCompile(`(^|[^\w.])`+regexp.QuoteMeta(path)+`($|[^\w./-])`).MatchString(text)
}
