//go:build linux && conformance

package kubevirtsim_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/cloudscript"
	"github.com/slipway/slipway/internal/kubevirtsim"
)

// testScripts puts the script's own namespace and URL for NAMESPACE and URL in cluster.toml.
func testScripts(t *testing.T, infrastructure *kubevirtsim.Infrastructure) {
	cloudscript.Run(t, "kubevirt", func(env *testscript.Env) cloudscript.Cloud {
		must := func(err error) {
			if err != nil {
				env.T().Fatal(err)
			}
		}
		namespace, err := infrastructure.Namespace()
		must(err)
		s := &scripted{Namespace: namespace}
		listener := httptest.NewServer(s)
		env.Defer(listener.Close)
		file, login := filepath.Join(env.WorkDir, "cluster.toml"), filepath.Join(env.WorkDir, "kubeconfig")
		text, err := os.ReadFile(file)
		must(err)
		must(os.WriteFile(file, []byte(strings.NewReplacer("NAMESPACE", namespace.Name, "URL", listener.URL).Replace(string(text))), 0o600))
		must(os.WriteFile(login, []byte(kubeconfig(token, listener.URL)), 0o600))
		env.Setenv("KUBEVIRT_KUBECONFIG", login)
		env.Setenv("NAMESPACE", namespace.Name)
		return s.command
	})
}

type scripted struct {
	*kubevirtsim.Namespace
	mu       sync.Mutex
	requests []string
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	s.Namespace.ServeHTTP(reply, r)
	s.mu.Lock()
	s.requests = append(s.requests, fmt.Sprintln(r.Method, r.URL.Path, reply.Code))
	s.mu.Unlock()
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // fails only if the CLI has gone
}

// command is a script's `cloud`.
//
//	cloud list                       print "KIND NAME" for each object, and the violations
//	cloud show KIND                  print those objects as YAML
//	cloud requests                   print the CLI's requests and their statuses, since the last time
//	cloud set JSON                   change the conditions
//	cloud METHOD KIND NAME [BODY...] write to an object; the words of the body are joined
func (s *scripted) command(args []string) (out string, err error) {
	switch args[0] {
	case "list":
		for _, kind := range kubevirtsim.Kinds {
			all, err := s.List(kind)
			if err != nil {
				return "", err
			}
			for _, o := range all {
				out += fmt.Sprintln(kind, o.GetName())
			}
		}
		out += strings.Join(s.Violations(), "\n")
	case "show":
		all, err := s.List(args[1])
		for _, o := range all {
			o.SetManagedFields(nil)
			text, _ := yaml.Marshal(o.Object) // it came from JSON
			out += string(text)
		}
		return out, err
	case "requests":
		s.mu.Lock()
		defer s.mu.Unlock()
		out, s.requests = strings.Join(s.requests, ""), nil
	case "set":
		s.Change(func(c *kubevirtsim.Conditions) { err = yaml.UnmarshalStrict([]byte(args[1]), c) })
	default:
		err = s.Write(args[0], args[1], args[2], strings.Join(args[3:], ""))
	}
	return out, err
}
