package recipe

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/pki"
)

func TestRenewGivesAWorkerOnlyItsOwnIdentity(t *testing.T) {
	keys, err := pki.New(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	other := &x509.Certificate{Subject: pkix.Name{CommonName: "someone", Organization: []string{"system:masters"}}}
	worker := Node{Role: abi.RoleWorker, Cluster: abi.Cluster{Name: "demo"}, BootstrapResponse: abi.BootstrapResponse{NodeName: "w"}}
	plan, err := worker.Renew(Renewal{Keys: keys, Found: map[string]*x509.Certificate{KubeletCertificate: other, pkiDir + "apiserver.crt": other}})
	if err != nil {
		t.Fatal(err)
	}
	var subjects []string
	for _, step := range plan.Steps {
		if step.File != nil && strings.Contains(step.File.Content, "PRIVATE KEY") {
			certificate, err := pki.Parse(step.File.Content)
			if err != nil {
				t.Fatalf("%s: %v", step.File.Path, err)
			}
			subjects = append(subjects, certificate.Subject.String())
		}
	}
	if got := strings.Join(subjects, "; "); got != "CN=system:node:w,O=system:nodes" {
		t.Errorf("it is given keys for %q", got)
	}

	worker.Role = abi.RoleControlPlane
	if _, err := worker.Renew(Renewal{Keys: keys}); err == nil || !strings.Contains(err.Error(), "apiserver.crt: it is missing") {
		t.Errorf("a control plane with no certificates gave %v", err)
	}
}
