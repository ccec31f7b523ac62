package lifecycle_test

import (
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/pki"
)

// credentials are what a party holds for one of the three CAs.
type credentials struct {
	leaf  *x509.Certificate
	roots *x509.CertPool
}

// holdings is all that a party holds. Those of one phase share it.
type holdings [3]credentials

func newHoldings(t *testing.T, keys *pki.PKI) *holdings {
	t.Helper()
	var ring holdings
	for i, set := range []pki.Keyset{keys.Kubernetes, keys.Etcd, keys.FrontProxy} {
		key, err := set.Issue(pki.Client{Name: "party"}, time.Now(), time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		if ring[i].leaf, err = pki.Parse(key.Public); err != nil {
			t.Fatal(err)
		}
		ring[i].roots = x509.NewCertPool()
		ring[i].roots.AppendCertsFromPEM([]byte(set.Trusted()))
	}
	return &ring
}

// accepts counts the certificates of the other's that it trusts.
func (k *holdings) accepts(other *holdings) (n int) {
	for i := range k {
		if _, err := other[i].leaf.Verify(x509.VerifyOptions{Roots: k[i].roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err == nil {
			n++
		}
	}
	return n
}

// Runs are killed between a step's effect and its record, and machines come and go
// between runs. The certificates are real.
func TestRotationNeverBreaksTrust(t *testing.T) {
	original, err := pki.New(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	first := newHoldings(t, original)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys, current := original, first
		parties := map[string]*holdings{"pods": first}
		var machines []lifecycle.Machine
		serial := 0
		join := func() {
			serial++
			m := lifecycle.Machine{Name: fmt.Sprint("m", serial), Role: []abi.Role{abi.RoleControlPlane, abi.RoleWorker}[random.IntN(2)]}
			machines, parties[m.Name] = append(machines, m), current
		}
		for range 1 + random.IntN(8) {
			join()
		}
		proved := map[[2]*holdings]bool{}
		var rotation lifecycle.Rotation
		for steps := 0; ; steps++ {
			step := rotation.Next(machines)
			if step.Ends() {
				break
			} else if steps > 500 {
				t.Fatalf("seed %d: it does not end", seed)
			}
			killed := random.IntN(4) == 0
			if step.Enter != "" && !killed { // the keys and the phase are saved as one
				if keys, err = keys.Enter(step.Enter, time.Now()); err != nil {
					t.Fatal(err)
				}
				current = newHoldings(t, keys)
				parties["slipway"] = current
			}
			for _, m := range machines {
				if !slices.Contains(step.Machines, m.Name) {
					continue
				}
				if m.Role == abi.RoleControlPlane && len(step.Machines) > 1 {
					t.Fatalf("seed %d: a control plane is restarted with others: %v", seed, step.Machines)
				}
				if !killed || random.IntN(2) == 0 {
					parties[m.Name] = current
				}
			}
			if step.Publish && (!killed || random.IntN(2) == 0) {
				parties["pods"] = current
			}
			switch event := random.IntN(3); {
			case !killed:
				rotation = rotation.After(step)
			case event == 0:
				join()
			case event == 1 && len(machines) > 1:
				i := random.IntN(len(machines))
				delete(parties, machines[i].Name)
				machines = slices.Delete(machines, i, i+1)
			}
			for a, one := range parties {
				for b, other := range parties {
					if pair := [2]*holdings{one, other}; !proved[pair] {
						if proved[pair] = one.accepts(other) == len(one); !proved[pair] {
							t.Fatalf("seed %d: after %+v in %+v, %s does not trust %s", seed, step, rotation, a, b)
						}
					}
				}
			}
		}
		for name, party := range parties {
			if party.accepts(first) > 0 {
				t.Fatalf("seed %d: in the end %s still trusts an old CA", seed, name)
			}
		}
	}
}
