//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/cloudscript"
	"github.com/slipway/slipway/internal/openstacksim"
)

// TestScripts runs the built CLI against a simulated cloud, whose CA is its own.
func TestScripts(t *testing.T) {
	cloudscript.Run(t, "openstack", func(env *testscript.Env) cloudscript.Cloud {
		const secret = "cinder.csi" // a volume's mark has it too, and must reach the plugin whole
		s := &simulation{Cloud: openstacksim.New(secret)}
		listener := httptest.NewTLSServer(s)
		env.Defer(listener.Close)
		ca := filepath.Join(env.WorkDir, "ca.pem")
		if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}), 0o600); err != nil {
			env.T().Fatal(err)
		}
		for name, value := range map[string]string{
			"OS_AUTH_URL": listener.URL + openstacksim.Keystone, "OS_CACERT": ca,
			"OS_APPLICATION_CREDENTIAL_ID": openstacksim.ApplicationCredential, "OS_APPLICATION_CREDENTIAL_SECRET": secret,
			"NOVA": openstacksim.Nova, "NEUTRON": openstacksim.Neutron, "OCTAVIA": openstacksim.Octavia, "CINDER": openstacksim.Cinder,
			"PUBLIC": openstacksim.ExternalNetwork,
		} {
			env.Setenv(name, value)
		}
		return s.command
	})
}

type simulation struct {
	*openstacksim.Cloud
	mu       sync.Mutex
	requests strings.Builder
	// forbidden is the path of a service in which the login has no role.
	forbidden string
	older     bool
}

func (s *simulation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	s.mu.Lock()
	forbidden := s.forbidden != "" && strings.HasPrefix(r.URL.Path, s.forbidden)
	older := s.older
	s.mu.Unlock()
	body, _ := io.ReadAll(r.Body) // the simulator refuses one that is cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case forbidden:
		openstacksim.Refuse(reply, r.URL.Path, http.StatusForbidden, "Policy does not allow this request to be performed.")
	case older && r.URL.Path == openstacksim.Neutron+"/ports" && bytes.Contains(body, []byte(`"tags"`)):
		openstacksim.Refuse(reply, r.URL.Path, http.StatusBadRequest, "Attribute 'tags' not allowed in POST")
	default:
		s.Cloud.ServeHTTP(reply, r)
	}
	s.mu.Lock()
	fmt.Fprintln(&s.requests, r.Method, r.URL.Path, reply.Code)
	s.mu.Unlock()
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // the caller may have left
}

// command works on the project behind Slipway's back. The words of JSON are joined.
//
//	cloud list                    print "KIND NAME ID DESCRIPTION" for each resource
//	cloud requests                print the CLI's requests since the last time, with their status
//	cloud conditions JSON...      change some of openstacksim.Conditions
//	cloud forbid [SERVICE]        refuse the CLI all of one service, or of none
//	cloud older                   have Neutron refuse a new port that has tags
//	cloud set ID JSON...          change members of a resource as no request could
//	cloud METHOD PATH [JSON...]   print the resource's ID, and on the next line the reply
func (s *simulation) command(args []string) (out string, err error) {
	from := func(i int) string { return strings.Join(args[i:], "") }
	switch args[0] {
	case "list":
		for _, r := range s.Resources() {
			out += fmt.Sprintln(r.Kind, r.Name, r.ID, r.Description)
		}
	case "requests":
		s.mu.Lock()
		defer s.mu.Unlock()
		out = s.requests.String()
		s.requests.Reset()
	case "conditions":
		s.Change(func(c *openstacksim.Conditions) { err = json.Unmarshal([]byte(from(1)), c) })
	case "forbid":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.forbidden = from(1)
	case "older":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.older = true
	case "set":
		err = s.Set(args[1], from(2))
	default:
		id, reply, err := s.Do(args[0], args[1], from(2))
		return id + "\n" + string(reply), err
	}
	return out, err
}
