package node

import (
	"encoding/base64"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/pki"
)

func TestCertificatesScriptLetsNoKeyThrough(t *testing.T) {
	keys, err := pki.New(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	key, err := keys.Kubernetes.Issue(pki.Client{Name: "someone"}, time.Now(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig, err := kube.Access{Cluster: "c", Server: "https://c", CA: keys.Kubernetes.Trusted(), User: "u", Identity: key}.Kubeconfig()
	if err != nil {
		t.Fatal(err)
	}
	cut, _, _ := strings.Cut(key.Public, "-----END")
	dir := t.TempDir()
	files := map[string]string{
		"key-last.pem": key.Public + key.Private, "key-first.pem": key.Private + key.Public, "admin.conf": string(kubeconfig),
		"no-end.pem": cut + key.Private, "bad-only-key.pem": key.Private, "bad-data.conf": "client-certificate-data: !\n",
	}
	args := []string{"-ec", certificatesScript, "sh", "absent.crt"}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, name)
	}
	cmd := exec.CommandContext(t.Context(), "sh", args...)
	cmd.Dir = dir
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode([]byte(key.Public))
	for line := range strings.Lines(string(output)) {
		if _, text, _ := strings.Cut(strings.TrimSpace(line), " "); text != "" && text != base64.StdEncoding.EncodeToString(block.Bytes) {
			t.Errorf("it printed more than the certificate: %s", line)
		}
	}
	found := parseCertificates(string(output))
	if len(found) != len(files) {
		t.Errorf("it found %d files of %d", len(found), len(files))
	}
	for name, certificate := range found {
		if (certificate == nil) != strings.HasPrefix(name, "bad-") {
			t.Errorf("%s: got %v", name, certificate)
		}
	}
}
