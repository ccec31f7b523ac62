package host

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASavedPlanHoldsASensitiveValueToItsWordWithoutHoldingIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	plan, err := s.open("acme:1", "cloud.password = 'open sesame'").Plan(t.Context(), planInfra)
	s.check(err)
	path := filepath.Join(s.dir, "saved")
	s.check(plan.WriteFile(path))
	if text, _ := os.ReadFile(path); strings.Contains(string(text), "sesame") {
		t.Errorf("the file holds the password:\n%s", text)
	}
	saved, err := ReadPlan(path)
	s.check(err)
	_, err = s.open("acme:1", "cloud.password = 'other'").Apply(t.Context(), ApplyOptions{Plan: saved})
	s.says(err, "the plan is stale")
	// Another release of the plugin would choose other defaults.
	_, err = s.open("acme:2", "cloud.password = 'open sesame'").Apply(t.Context(), ApplyOptions{Plan: saved})
	s.says(err, "the plan is stale")
	_, err = s.open("acme:1", "cloud.password = 'open sesame'").Apply(t.Context(), ApplyOptions{Plan: saved})
	s.check(err)
}

func TestASavedPlanHoldsInAnotherFolderForTheSameManagementCluster(t *testing.T) {
	n := newNimbus(t)
	open := func(server string) *Cluster {
		n.dir = t.TempDir()
		kubeconfig := "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: '" + server + "'}}]}"
		n.check(os.WriteFile(filepath.Join(n.dir, "management"), []byte(kubeconfig), 0o600))
		return n.open(hostedCCM + "kubeconfig = 'management'")
	}
	plan, err := open(n.url+"/one").Plan(t.Context(), PlanOptions{})
	n.check(err)
	options := ApplyOptions{Plan: plan, ChangeOptions: ChangeOptions{Confirm: func(*Plan) error { return errors.New("it was fresh") }}}
	_, err = open(n.url+"/one").Apply(t.Context(), options)
	n.says(err, "it was fresh")
	_, err = open(n.url+"/two").Apply(t.Context(), options)
	n.says(err, "the plan is stale", "component/ccm")
}

func TestOnlyTheOrderOfAnOldListMayDifferFromASavedPlan(t *testing.T) {
	change := func(old string) []Change {
		return []Change{{Action: ActionUpdate, Kind: "firewall", Name: "a", Fields: []Field{{Name: "rules", Old: json.RawMessage(old), New: json.RawMessage(`[]`)}}}}
	}
	saved := change(`[{"from": ["a", "b"]}, 22]`)
	if got := firstDifference(saved, change(`[22,{"from":["b","a"]}]`)); got != "" {
		t.Errorf("another order: %s", got)
	}
	if got := firstDifference(saved, change(`[22,{"from":["b"]}]`)); !strings.Contains(got, "other values") {
		t.Errorf("another value: %q", got)
	}
}
