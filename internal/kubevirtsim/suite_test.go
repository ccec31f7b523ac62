//go:build linux && conformance

package kubevirtsim_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/internal/kubevirtsim"
)

const token = "kubevirt-canary-5f1c9a7e3b2d4c6a"

// TestConformanceKubeVirt has all that needs the API server, so that one serves.
func TestConformanceKubeVirt(t *testing.T) {
	specs := os.Getenv("SLIPWAY_SPECS")
	if specs == "" {
		t.Fatal("SLIPWAY_SPECS is not set; run this test by `make conformance`")
	}
	infrastructure := kubevirtsim.Start(t, filepath.Join(specs, "kubevirt"), token, documentedRules(t))
	t.Run("judge", func(t *testing.T) { testTheJudge(t, infrastructure) })
	t.Run("scripts", func(t *testing.T) { testScripts(t, infrastructure) })
	t.Run("author", func(t *testing.T) { conformancetest.RunAsAuthor(t, providerOn(infrastructure), "04-dropped-replies") })
	conformancetest.Run(t, providerOn(infrastructure))
}

// documentedRules are those of the first Role on the plugin's page, which are Slipway's own.
func documentedRules(t *testing.T) []rbacv1.PolicyRule {
	page, err := os.ReadFile("../../docs/kubevirt.md")
	check(t, err)
	block := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("the page has no Role")
	}
	var role rbacv1.Role
	check(t, yaml.UnmarshalStrict(block[1], &role))
	return role.Rules
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
