package credential

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

func TestAManifestsVariablesAreTheTenantsOwn(t *testing.T) {
	t.Setenv("ACME_USER", "controller")
	t.Setenv("ACME_SECRET", "the-controllers")
	tenant := outside.Confined(func(key string, _ bool) ([]byte, bool) {
		return []byte("the-tenants\n"), strings.HasPrefix(key, "ACME_")
	}, outside.Rules{})
	for scheme, part := range map[abi.Scheme]abi.SecretPart{
		abi.SchemeHeader: abi.PartToken, abi.SchemeBasic: abi.PartPassword, abi.SchemeOAuth2: abi.PartPassword, abi.SchemeSignature: abi.PartPassword,
	} {
		declared := abi.Credential{Scheme: scheme, Env: []string{"ACME_SECRET"}, UserEnv: []string{"ACME_USER"}, Signatures: []abi.Signature{{Algorithm: abi.HMACSHA256}}}
		for want, world := range map[string]outside.World{"the-controllers": outside.Computer(), "the-tenants": tenant, "add it to the cluster's Secret": {}} {
			got, err := New(declared, Options{World: world, Found: func(...string) {}}).Part(t.Context(), part)
			if got != want && !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: want %q, got %q, %v", scheme, want, got, err)
			}
		}
	}
}
