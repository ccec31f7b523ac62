//go:build linux && e2e

package addons

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/apiserver"
)

// site is a real API server and the real helm. The test plays the kubelet, and no controller runs.
type site struct {
	*testing.T
	server    *apiserver.Server
	node      genesis.Node
	namespace string
	state     state.State
	secrets   []string
}

func init() { apiserver.Isolate() }

var helmPath = filepath.Join(os.Getenv("SLIPWAY_BUNDLE"), "bin", "helm")

// echo puts its values in a ConfigMap, and with "stuck" adds a Deployment, which nothing makes ready.
const echo = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, binaryData: {
{{ range $key, $text := .Values }} {{ $key }}: "{{ b64enc $text }}", {{ end }} }}
{{ if .Values.stuck }}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: {{ .Release.Name }} }, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}}
{{ end }}
{{ if and .Values.needs (not (lookup "v1" "ConfigMap" .Release.Namespace (.Values.needs | default ""))) }}{{ fail (print "there is no " .Values.needs) }}{{ end }}`

func (s *site) release(name string, values spec.Values) *Release {
	return &Release{Namespace: s.namespace, Name: name, Chart: chartOf(s.T, "# echo\n"+echo), Values: values, Timeout: time.Minute}
}

func (s *site) output(cmd *exec.Cmd) string {
	s.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) kubectl(args ...string) string {
	s.Helper()
	return s.output(s.server.Kubectl(append([]string{"--namespace", s.namespace}, args...)...))
}

// byHand is helm upgrade, as a person would run it.
func (s *site) byHand(name string, args ...string) *exec.Cmd {
	path := filepath.Join(s.TempDir(), "chart.tgz")
	check(s.T, os.WriteFile(path, s.release(name, nil).Chart.Archive, 0o600))
	cmd := exec.Command(helmPath, append([]string{"upgrade", "--install", "--create-namespace", "--namespace", s.namespace, name, path}, args...)...)
	cmd.Env = s.server.Kubectl().Env
	return cmd
}

func (s *site) echoed(name string) map[string]string {
	var object struct{ BinaryData map[string][]byte }
	check(s.T, json.Unmarshal([]byte(s.kubectl("get", "configmap", name, "--output=json")), &object))
	texts := map[string]string{}
	for key, text := range object.BinaryData {
		texts[key] = string(text)
	}
	return texts
}

func (s *site) plan(groups Groups) ([]Change, error) {
	client, err := kube.NewClient(kube.Access{Server: s.server.URL, CA: s.server.CA, Identity: pki.Key{Public: s.server.Admin.Certificate, Private: s.server.Admin.Key}})
	check(s.T, err)
	defer client.Close()
	live, err := client.Releases(s.Context(), groups.Has)
	check(s.T, err)
	maps.DeleteFunc(live, func(id string, _ kube.Release) bool { return !strings.HasPrefix(id, s.namespace+"/") })
	w := World{Owner: owner, Record: s.state.Addons, Live: live}
	changes, err := w.Changes(groups)
	return append(changes, w.Removals(groups)...), err
}

func (s *site) expectPlan(groups Groups, want string) {
	s.Helper()
	changes, err := s.plan(groups)
	if got := strings.ReplaceAll(summary(changes), s.namespace+"/", ""); got != want || err != nil {
		s.Fatalf("the plan is  %s, %v\nand should be %s", got, err, want)
	}
}

func (s *site) start(groups Groups, remove ...string) {
	s.Helper()
	Intend(&s.state, groups)
	order := genesis.Order{Job: Job(owner, groups, remove), Pod: Pod("pause", helmPath), Helm: helmPath, Secrets: s.secrets}
	order.Job.Pause = 200 * time.Millisecond
	order.Access = genesis.Access{Server: s.server.URL, CA: []byte(s.server.CA), Certificate: []byte(s.server.Admin.Certificate), Key: []byte(s.server.Admin.Key)}
	check(s.T, s.node.Start(s.Context(), bytes.NewReader(encode(order))))
}

// pod runs until its job is done, its manifest is removed or stop is called.
func (s *site) pod() (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := s.node.Run(ctx); err != nil && ctx.Err() == nil {
			s.Error(err)
		}
	}()
	go func() {
		for ctx.Err() == nil && s.has(genesis.ManifestPath) {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	stop = func() { cancel(); <-ended }
	s.Cleanup(stop)
	return stop
}

func (s *site) has(path string) bool {
	_, err := os.Stat(s.node.Root + path)
	return err == nil
}

func (s *site) log() string {
	log, _ := os.ReadFile(s.node.Root + genesis.LogPath)
	return string(log)
}

func (s *site) await(done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("it never came to that:\n%s", s.log())
		}
	}
}

// end waits for the pod, which must leave no manifest and no order.
func (s *site) end() (status genesis.Status) {
	s.Helper()
	var out bytes.Buffer
	check(s.T, s.node.Follow(s.Context(), &out))
	for lines := json.NewDecoder(&out); !status.Ended; {
		check(s.T, lines.Decode(&status))
	}
	if left, _ := filepath.Glob(s.node.Root + genesis.Dir + "/*"); s.has(genesis.ManifestPath) || len(left) != 2 {
		s.Errorf("the pod left %s, and should leave only its lock and its status", left)
	}
	return status
}

// apply must succeed, and leave nothing to do.
func (s *site) apply(groups Groups, remove ...string) genesis.Status {
	s.Helper()
	s.start(groups, remove...)
	s.pod()
	status := s.end()
	check(s.T, Failure(status, groups, "cp"))
	Settle(&s.state, groups, true)
	s.expectPlan(groups, "")
	return status
}

func TestE2EHelm(t *testing.T) {
	server := apiserver.Start(t, apiserver.Options{})
	for name, test := range map[string]func(*site){
		"text": textArrivesUnchanged, "manifests": manifestsComeAndGo, "others": othersReleasesAreLeftAlone,
		"killed": aKilledHelmIsMadeGood, "failure": aFailureStopsLaterGroups, "replaced": aNewJobTakesTheOldOnesPlace,
	} {
		t.Run(name, func(t *testing.T) {
			s := &site{T: t, server: server, namespace: name, node: genesis.Node{Root: t.TempDir()}}
			s.state.Cluster.ID = owner
			for _, dir := range []string{genesis.ManifestDir, genesis.ScratchDir, filepath.Dir(genesis.LogPath)} {
				check(t, os.MkdirAll(s.node.Root+dir, 0o700))
			}
			test(s)
		})
	}
}

func textArrivesUnchanged(s *site) {
	random, texts, values := rand.New(rand.NewPCG(1, 2)), map[string]string{}, spec.Values{}
	for i := range 200 {
		key := fmt.Sprint("k", i)
		texts[key] = awkward(random)
		if values[key] = texts[key]; i%2 == 0 {
			values[key] = spec.Secret{Text: texts[key]}
		}
	}
	// Whatever a manifest is not refused for must arrive.
	accepted := maps.Clone(texts)
	maps.DeleteFunc(accepted, func(_, text string) bool { return strings.ContainsFunc(text, breaksApply) })
	plain := manifestsOf(s.T, s.namespace, string(encode(table{"apiVersion": "v1", "kind": "ConfigMap", "metadata": table{"name": "plain"}, "data": accepted})))
	groups := inTurn(s.release("web", values), plain[0])
	s.apply(groups)
	var object struct{ Data map[string]string }
	check(s.T, json.Unmarshal([]byte(s.kubectl("get", "configmap", "plain", "--output=json")), &object))
	if got := s.echoed("web"); !maps.Equal(got, texts) || !maps.Equal(object.Data, accepted) {
		s.Errorf("sent %q\na chart got %q\na manifest got %q", texts, got, object.Data)
	}
	if status := s.apply(groups); status.Releases != nil {
		s.Errorf("a second pod did %+v", status.Releases)
	}
	// By default helm keeps the old values when it is given none.
	if s.apply(inTurn(s.release("web", nil), plain[0])); len(s.echoed("web")) > 0 {
		s.Error("values that were dropped are still there")
	}
}

func manifestsComeAndGo(s *site) {
	const definitions = `
{apiVersion: v1, kind: Namespace, metadata: {name: manifests, labels: {team: web}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: boats.example.com}, spec: {group: example.com, scope: Namespaced,
  names: {kind: Boat, plural: boats}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
`
	boat := func(name string) string {
		return "{apiVersion: example.com/v1, kind: Boat, metadata: {name: " + name + ", annotations: {helm.sh/hook: test}}, spec: {grams: 9007199254740993}}\n---\n"
	}
	s.apply(inTurn(manifestsOf(s.T, s.namespace, boat("a")+boat("b")+definitions)...))
	fewer := inTurn(manifestsOf(s.T, s.namespace, boat("b")+definitions)...)
	s.expectPlan(fewer, `upgrade plain (in the group plain) drops:>["Boat.example.com a"]`)
	s.apply(fewer)
	if got := s.kubectl("get", "boats", "--output=jsonpath={.items[*].metadata.name} {.items[*].spec.grams}"); got != "b 9007199254740993" {
		s.Errorf("the boats are %s", got)
	}

	// A new name for the same objects fails at once, and loses nothing.
	renamed := manifestsOf(s.T, s.namespace, boat("b"))
	renamed[0].Name = "renamed"
	s.start(inTurn(renamed...), "manifests/plain")
	s.pod()
	if err := fmt.Sprint(Failure(s.end(), nil, "cp")); !strings.Contains(err, "after one attempt") || !strings.Contains(err, "to move objects") || s.kubectl("get", "boats") == "" {
		s.Errorf("got %s", err)
	}
	s.expectPlan(nil, "remove plain (the file no longer has it)\nremove plain.defs (the file no longer has it)")
	s.apply(nil, "manifests/plain", "manifests/plain.defs")
	if got := s.kubectl("get", "boats", "--output=name") + s.kubectl("get", "namespace", s.namespace, "--output=jsonpath={.metadata.labels.team} {.status.phase}"); got != "web Active" {
		s.Errorf("got %q; the boats should be gone, and their kind and their namespace should stay", got)
	}
}

func othersReleasesAreLeftAlone(s *site) {
	s.output(s.byHand("theirs", "--set=a=by-hand"))
	s.apply(nil, "others/theirs")
	groups := inTurn(s.release("theirs", table{"a": "ours"}))
	_, err := s.plan(groups)
	taken, refused := errors.AsType[Taken](err)
	s.start(groups)
	s.pod()
	if err := Failure(s.end(), groups, "cp"); !refused || err == nil || !strings.Contains(err.Error(), "Slipway did not install it") || s.echoed("theirs")["a"] != "by-hand" {
		s.Fatalf("the plan refused: %t; the pod gave %v", refused, err)
	}

	// The mend works as it is written.
	s.kubectl(strings.Fields(strings.Split(taken.Mend(), "`")[1])[1:]...)
	s.expectPlan(groups, "upgrade theirs (its last revision is not Slipway's) values.a:hidden")
	s.apply(groups)
	s.output(s.byHand("theirs", "--set=a=by-hand"))
	s.expectPlan(groups, "upgrade theirs (its last revision is not Slipway's) values.a:hidden")
	if s.apply(groups); s.echoed("theirs")["a"] != "ours" {
		s.Error("a change by hand was kept")
	}
}

func aKilledHelmIsMadeGood(s *site) {
	kill := func(name string) {
		cmd := s.byHand(name, "--set=stuck=yes", "--wait", "--labels="+genesis.OwnerLabel+"="+owner)
		check(s.T, cmd.Start())
		s.await(func() bool { return s.kubectl("get", "deployment", name, "--ignore-not-found") != "" })
		check(s.T, cmd.Process.Kill())
		_ = cmd.Wait()
	}
	groups := inTurn(s.release("old", nil), s.release("new", nil))
	s.apply(groups[:1])
	uid := s.kubectl("get", "configmap", "old", "--output=jsonpath={.metadata.uid}")
	kill("old")
	kill("new")
	s.expectPlan(groups, "upgrade old (its last revision is pending-upgrade)\n"+`install new (its first installation is pending-install) chart:>"sample 1.0.0"`)
	s.apply(groups)
	if left := s.kubectl("get", "deployments", "--output=name"); left != "" || uid != s.kubectl("get", "configmap", "old", "--output=jsonpath={.metadata.uid}") {
		s.Errorf("%q is left, or the release that had worked was installed afresh", left)
	}
}

func aFailureStopsLaterGroups(s *site) {
	s.secrets = []string{"sesame"}
	stuck := s.release("stuck", table{"stuck": "yes"})
	fine := s.release("fine", table{"stuck": "yes"})
	stuck.Timeout, fine.NoWait = time.Second, true
	groups := append(Groups{{Name: "first", Deadline: 25 * time.Second, Lanes: [][]*Release{
		{stuck, s.release("behind", nil)}, {s.release("broken", table{"needs": spec.Secret{Text: s.secrets[0]}})}, {fine},
	}}}, inTurn(s.release("later", nil))...)
	s.start(groups)
	s.pod()
	got := fmt.Sprint(Failure(s.end(), groups, "cp"))
	for _, want := range []string{"failure/stuck of the group first is not in", "Deployment/failure/stuck", "failure/broken of", "there is no [redacted]", "not begun: later\n"} {
		if !strings.Contains(got, want) {
			s.Errorf("no %q in\n%s", want, got)
		}
	}
	if made := s.kubectl("get", "configmaps", "--output=name"); made != "configmap/fine\nconfigmap/stuck" || strings.Contains(got, "failure/fine") || strings.Contains(s.log(), s.secrets[0]) {
		s.Errorf("it made %q, and logged\n%s", made, s.log())
	}
}

func aNewJobTakesTheOldOnesPlace(s *site) {
	s.start(inTurn(s.release("web", table{"needs": "never"})))
	s.pod()
	s.await(func() bool { return strings.Contains(s.log(), "there is no never") })

	groups := inTurn(s.release("first", nil), s.release("web", table{"needs": "soon"}))
	s.start(groups)
	reboot := s.pod()
	s.await(func() bool { return strings.Contains(s.log(), "there is no soon") })
	manifest := func() string { return s.output(exec.Command("cat", s.node.Root+genesis.ManifestPath)) }
	before := manifest()
	if s.start(groups); manifest() != before {
		s.Error("the same job got a new pod")
	}
	reboot()
	s.kubectl("create", "configmap", "soon")
	s.pod()
	check(s.T, Failure(s.end(), groups, "cp"))
	s.expectPlan(groups, "")
}
