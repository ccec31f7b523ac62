//go:build linux && e2e

package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/internal/apiserver"
)

// stage is a real API server, on which the test plays the kubelet and the controllers.
// Its node and its namespace have the same name.
type stage struct {
	*testing.T
	server *apiserver.Server
	client *Client
	name   string
	// outages is how many of the next connections fail.
	outages atomic.Int32
}

func (s *stage) kubectl(input string, args ...string) string {
	s.Helper()
	cmd := s.server.Kubectl(append([]string{"--namespace", s.name}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("kubectl %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s *stage) create(objects ...string) {
	s.Helper()
	s.kubectl("---\n"+strings.Join(objects, "\n---\n"), "create", "-f", "-")
}

func (s *stage) setStatus(object, status string) {
	s.Helper()
	s.kubectl("", "patch", object, "--subresource=status", "--type=merge", "--patch", "status: "+status)
}

func (s *stage) setReady(status string) {
	s.setStatus("node/"+s.name, `{conditions: [{type: Ready, status: "`+status+`"}]}`)
}

// pod makes a ready pod on the node. With no grace period it needs no kubelet to go.
func (s *stage) pod(name string, grace int, metadata string) {
	s.Helper()
	s.create(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {nodeName: %s, terminationGracePeriodSeconds: %d, containers: [{name: c, image: i}]}}",
		name, metadata, s.name, grace))
	s.setStatus("pod/"+name, `{phase: Running, conditions: [{type: Ready, status: "True"}]}`)
}

func ownedBy(kind string) string {
	return "ownerReferences: [{apiVersion: apps/v1, kind: " + kind + ", name: owner, uid: " + kind + ", controller: true}]"
}

func (s *stage) budget(name, app string) {
	s.create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: " + name + "}, spec: {minAvailable: 2, selector: {matchLabels: {app: " + app + "}}}}")
	s.setStatus("pdb/"+name, "{observedGeneration: 1, currentHealthy: 2, desiredHealthy: 2, expectedPods: 2, disruptionsAllowed: 0}")
}

func (s *stage) drain(timeout time.Duration, want ...string) {
	s.Helper()
	err := s.client.Drain(s.Context(), s.name, timeout, func(string) {})
	if (err == nil) != (len(want) == 0) {
		s.Fatalf("want %q, got %v", want, err)
	}
	for _, text := range want {
		if !strings.Contains(err.Error(), text) {
			s.Errorf("want %q in:\n%v", text, err)
		}
	}
}

// left requires these pods to be all that have not been told to stop.
func (s *stage) left(want string) {
	s.Helper()
	got := s.kubectl("", "get", "pods", "-o", `go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}`)
	if got != want {
		s.Errorf("want the pods %q, got %q", want, got)
	}
}

func (s *stage) cordoned(want bool) {
	s.Helper()
	if nodes, err := s.client.Nodes(s.Context()); err != nil || nodes[s.name].Unschedulable != want {
		s.Errorf("got %+v, %v", nodes[s.name], err)
	}
}

func TestE2ENodes(t *testing.T) {
	server := apiserver.Start(t, apiserver.Options{})
	for name, test := range map[string]func(*stage){
		"plain": plainDrain, "held": heldByABudget, "stuck": stuckPods, "dead": deadKubelet, "back": podThatComesBack, "kube-system": systemPods,
	} {
		t.Run(name, func(t *testing.T) {
			s := &stage{T: t, server: server, name: name}
			var err error
			s.client, err = NewClient(Access{
				Server: server.URL, CA: server.CA, Identity: pki.Key{Public: server.Admin.Certificate, Private: server.Admin.Key},
				Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					if s.outages.Add(-1) >= 0 {
						return nil, errors.New("the balancer has no server")
					}
					return new(net.Dialer).DialContext(ctx, network, address)
				},
			})
			if err != nil {
				t.Fatal(err)
			}
			defer s.client.Close()
			if name != systemNamespace {
				s.create("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
			}
			s.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}", "{apiVersion: v1, kind: Node, metadata: {name: "+name+"}}")
			s.setReady("True")
			test(s)
		})
	}
}

func plainDrain(s *stage) {
	s.pod("bare", 0, "")
	s.pod("owned", 0, ownedBy("ReplicaSet"))
	s.pod("daemon", 0, ownedBy("DaemonSet"))
	s.pod("static", 0, "annotations: {kubernetes.io/config.mirror: x}")
	s.pod("finished", 0, "")
	s.setStatus("pod/finished", "{phase: Succeeded}")
	s.create("{apiVersion: v1, kind: Pod, metadata: {name: elsewhere}, spec: {nodeName: other, containers: [{name: c, image: i}]}}")

	s.outages.Store(1000)
	s.drain(time.Second, "the API server does not answer", "the balancer has no server")
	s.outages.Store(3)
	s.drain(time.Minute)
	s.left("daemon elsewhere finished static")
	s.cordoned(true)
	if err := s.client.Uncordon(s.Context(), s.name); err != nil {
		s.Error(err)
	}
	s.cordoned(false)

	s.pod("orphan", 30, "")
	s.kubectl("", "delete", "node", s.name)
	s.drain(time.Minute)
	if err := s.client.Uncordon(s.Context(), s.name); err != nil {
		s.Error(err)
	}
}

func heldByABudget(s *stage) {
	s.pod("web-1", 0, "labels: {app: web}")
	s.pod("free", 0, "")
	s.budget("web", "web")
	s.budget("unrelated", "other")
	const held = "the pod held/web-1 is held by the disruption budget held/web (healthy pods: 2, required: 2)"
	s.drain(time.Second, held, "its machine is kept", "loosen the budget", "rollout.drain_timeout")
	s.left("web-1")
	s.cordoned(true)

	var noted string
	err := s.client.Drain(s.Context(), s.name, time.Minute, func(note string) {
		noted += note
		s.setStatus("pdb/web", "{currentHealthy: 3, disruptionsAllowed: 1}")
	})
	if err != nil || !strings.Contains(noted, held) {
		s.Errorf("got %v, and the notes %q", err, noted)
	}
	s.left("")
}

func stuckPods(s *stage) {
	s.pod("twice", 0, "labels: {app: db}")
	s.budget("one", "db")
	s.budget("two", "db")
	s.pod("final", 0, "finalizers: [example.com/keep]")
	s.pod("slow", 30, "")
	s.drain(time.Second, "stuck/twice is under the disruption budgets stuck/one and stuck/two",
		"stuck/final is evicted, but has the finalizer example.com/keep", "stuck/slow is evicted, but has not stopped yet")
	s.left("twice")
}

func deadKubelet(s *stage) {
	s.pod("brief", 1, "")
	s.drain(2*time.Second, "dead/brief is evicted")
	s.setReady("False")
	s.drain(time.Minute)
	s.pod("slow", 3600, "")
	s.drain(time.Second, "dead/slow is evicted")
	s.setReady("Unknown")
	s.drain(time.Minute)
	s.left("")

	s.pod("guarded", 30, "labels: {app: web}")
	s.budget("web", "web")
	s.drain(time.Second, "dead/guarded is held by the disruption budget dead/web")
}

func podThatComesBack(s *stage) {
	s.pod("db-0", 0, ownedBy("StatefulSet"))
	s.pod("web-1", 0, "labels: {app: web}")
	s.budget("web", "web")
	if err := s.client.Drain(s.Context(), s.name, time.Minute, func(string) {
		s.pod("db-0", 30, ownedBy("StatefulSet"))
		s.pod("late", 0, ownedBy("ReplicaSet"))
		s.kubectl("", "delete", "pdb/web")
	}); err != nil {
		s.Error(err)
	}
	s.left("db-0")
}

func systemPods(s *stage) {
	s.pod(Check{ID: "x"}.podName(), 30, "")
	s.drain(time.Minute)

	for _, name := range []string{"kube-apiserver-a", "kube-controller-manager-a", "kube-scheduler-a", "kube-apiserver-b", "kube-scheduler-b"} {
		s.pod(name, 0, "labels: {tier: control-plane}")
	}
	s.setStatus("pod/kube-apiserver-b", `{conditions: [{type: Ready, status: "False"}]}`)
	faults, err := s.client.ControlPlaneFaults(s.Context(), []string{"a", "b"})
	if err != nil || len(faults) != 1 || faults["b"] != "its kube-apiserver is not ready, its kube-controller-manager is missing" {
		s.Errorf("got %q, %v", faults, err)
	}
}
