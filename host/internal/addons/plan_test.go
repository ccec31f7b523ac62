package addons

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

type table = map[string]any

// installed is the world after an apply of the releases.
func installed(t *testing.T, releases ...*Release) World {
	s := state.State{Cluster: abi.Cluster{ID: owner}}
	Settle(&s, inTurn(releases...), true)
	w := World{Owner: owner, Record: s.Addons, Live: map[string]kube.Release{}}
	for _, r := range releases {
		revision := kube.Revision{Chart: r.Chart.Name, Version: r.Chart.Version, Description: r.inputs()}
		check(t, yaml.Unmarshal(r.ValuesFile(), &revision.Values))
		w.Live[r.ID()] = kube.Release{Status: kube.Deployed, Labels: map[string]string{genesis.OwnerLabel: owner}, Working: revision}
	}
	return w
}

func TestThePlanShowsTheValuesThatDifferAndNoSecret(t *testing.T) {
	secret := func(text string) spec.Secret { return spec.Secret{Variable: "X", Text: text} }
	for _, c := range []struct {
		was, now spec.Values
		want     string
	}{
		{table{"a": int64(1000000), "b": int64(1)}, table{"a": int64(1000000), "b": int64(2)}, "values.b:1>2"},
		{table{"a": table{"x.y/z": "1"}}, table{"a": table{"x.y/z": int64(1)}}, `values.a."x.y/z":"1">1`},
		{table{"a": []any{"x", "y"}}, table{"a": []any{"x"}}, `values.a[1]:"y">`},
		{table{"a": true}, nil, "values.a:true>"},
		{nil, table{"a": nil, "b": table{}}, "values.a:>null values.b:>{}"},
		{table{"a": secret("old")}, table{"a": secret("new")}, "values.a:hidden"},
		{table{"a": secret("same"), "b": false}, table{"a": secret("same"), "b": true}, "values.b:false>true"},
		{table{"a": secret("old")}, table{"a": "plain"}, "values.a:hidden"},
		{table{"a": []any{"x", secret("old")}}, table{"a": []any{secret("old")}}, "values.a[0]:hidden values.a[1]:hidden"},
		{table{"existingSecret": "one"}, table{"existingSecret": "two"}, `values.existingSecret:"one">"two"`},
		{table{"adminPassword": "old", "createSecret": false}, table{"createSecret": true}, "values.adminPassword:hidden values.createSecret:false>true"},
	} {
		release := func(values spec.Values) *Release {
			return &Release{Namespace: "n", Name: "r", Chart: chartOf(t, ""), Values: values}
		}
		w := installed(t, release(c.was))
		changes, err := w.Changes(inTurn(release(c.now)))
		if got, want := summary(changes), "upgrade n/r (in the group r) "+c.want; got != want || err != nil {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
		if record, _ := json.Marshal(w.Record); strings.Contains(string(record), "old") {
			t.Errorf("the state has %s", record)
		}
	}
}

func TestTheDigestFollowsEveryValueAndSaltsTheSecrets(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range [][4]string{{"a", "b", "c", "d"}, {"x", "b", "c", "d"}, {"a", "x", "c", "d"}, {"a", "b", "x", "d"}, {"a", "b", "c", "x"}} {
		digest := (&Release{Values: table{"a": spec.Secret{Text: c[0]}, "password": c[1], "b": c[2]}}).Digest(c[3])
		if seen[digest] {
			t.Errorf("%q has the digest of other values", c)
		}
		seen[digest] = true
	}
}

func TestThePlanComparesObjects(t *testing.T) {
	const objects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: x}, stringData: {user: %[1]s}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: %d}}`
	w := installed(t, manifestsOf(t, "ns", fmt.Sprintf(objects, "a", 1))...)
	changes, err := w.Changes(inTurn(manifestsOf(t, "ns", fmt.Sprintf(objects, "b", 2))...))
	const want = `upgrade ns/plain (in the group plain) adds:>["ConfigMap b"] drops:>["ConfigMap a"] Deployment.apps d.spec.replicas:1>2 Secret x/s.stringData.user:hidden`
	if got := summary(changes); got != want || err != nil {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestWithNoAnswerThePlanGoesByTheRecord(t *testing.T) {
	release := func(name string, n int64) *Release {
		return &Release{Namespace: "n", Name: name, Values: table{"n": n}}
	}
	w := installed(t, release("same", 1), release("first", 1), release("changed", 1), release("second", 1))
	w.Live = nil
	groups := inTurn(release("same", 1), release("changed", 2), release("new", 1))
	changes, err := w.Changes(groups)
	check(t, err)
	var got []string
	for _, change := range append(changes, w.Removals(groups)...) {
		got = append(got, string(change.Verb)+" "+change.Release)
	}
	if want := "upgrade n/changed, install n/new, remove n/second, remove n/first"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestAReleaseThatARunningPodMayYetInstallIsRemoved(t *testing.T) {
	w := World{Owner: owner, Live: map[string]kube.Release{}, Record: state.Addons{Releases: []state.Release{{ID: "n/r"}}}}
	if got := w.Removals(nil); got != nil {
		t.Errorf("with no pod at work, got %s", summary(got))
	}
	if w.Record.Running = "cp"; len(w.Removals(nil)) != 1 {
		t.Error("with a pod at work, it is not removed")
	}
}

func TestAReaderOfYAMLGetsEveryTextBack(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		key, text := awkward(random), awkward(random)
		var got map[string]string
		file := (&Release{Values: table{key: text}}).ValuesFile()
		if err := yaml.Unmarshal(file, &got); err != nil || len(got) != 1 || got[key] != text {
			t.Fatalf("%q: %q came back from %s as %q, %v", key, text, file, got, err)
		}
	}
}

func TestManifestsThatHelmCannotKeepAreRefused(t *testing.T) {
	noise := make([]byte, 500<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	_, err := Manifests(Release{Objects: []spec.Object{{"kind": "Secret", "data": table{"a": noise}}}})
	if err == nil || !strings.Contains(err.Error(), "a Secret holds 1024") {
		t.Errorf("got %v", err)
	}
}
