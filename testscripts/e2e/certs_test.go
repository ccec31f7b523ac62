//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

const restartAll = `set -e
systemctl stop kubelet
for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
	for id in $(ctr -n k8s.io containers ls -q "labels.\"io.kubernetes.container.name\"==$name"); do
		ctr -n k8s.io tasks kill -s SIGKILL "$id" || true
	done
done
systemctl start kubelet`

var clientCertificate = regexp.MustCompile(`client-certificate-data: (\S+)`)

// cmdExpireCertificates is `expire-certificates CONTROL-PLANE MACHINE...`. It has the
// cluster's CAs sign each of the machines' certificates again, for a year that ended
// yesterday, and restarts all that holds the good ones.
func cmdExpireCertificates(ts *testscript.TestScript, _ bool, machines []string) {
	run := func(machine string, command ...string) string {
		ts.Check(ts.Exec("slipway", append([]string{"ssh", machine, "--"}, command...)...))
		return ts.ReadFile("stdout")
	}
	var cas []tls.Certificate
	for _, name := range []string{"ca", "etcd/ca", "front-proxy-ca"} {
		pair := []byte(run(machines[0], "cat", "/etc/kubernetes/pki/"+name+".crt", "/etc/kubernetes/pki/"+name+".key"))
		ca, err := tls.X509KeyPair(pair, pair)
		ts.Check(err)
		cas = append(cas, ca)
	}
	// expire keeps what follows the certificate, which may be its key.
	expire := func(text []byte) []byte {
		block, rest := pem.Decode(text)
		leaf, err := x509.ParseCertificate(block.Bytes)
		ts.Check(err)
		for _, ca := range cas {
			if leaf.CheckSignatureFrom(ca.Leaf) == nil {
				leaf.NotBefore, leaf.NotAfter = time.Now().AddDate(-1, 0, -1), time.Now().AddDate(0, 0, -1)
				block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
				ts.Check(err)
				return append(pem.EncodeToMemory(block), rest...)
			}
		}
		ts.Fatalf("none of the CAs has signed %s", leaf.Subject)
		return nil
	}
	for _, machine := range machines {
		// Each file is on one line, after its path.
		files := run(machine, `for file in /var/lib/kubelet/pki/kubelet-client-current.pem $(find /etc/kubernetes \
			-name '*.crt' ! -name '*ca.crt' ! -name ca-signer.crt -o -name '*.conf' ! -name kubelet.conf); do echo "$file $(base64 -w0 "$file")"; done`)
		write := []string{"sh", "-ec", `while [ $# -gt 0 ]; do echo "$2" | base64 -d >"$1"; shift 2; done`, "sh"}
		for line := range strings.Lines(files) {
			path, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
			content, err := base64.StdEncoding.DecodeString(encoded)
			ts.Check(err)
			if match := clientCertificate.FindSubmatch(content); match != nil {
				text, err := base64.StdEncoding.DecodeString(string(match[1]))
				ts.Check(err)
				content = clientCertificate.ReplaceAllLiteral(content, []byte("client-certificate-data: "+base64.StdEncoding.EncodeToString(expire(text))))
			} else {
				content = expire(content)
			}
			write = append(write, path, base64.StdEncoding.EncodeToString(content))
		}
		run(machine, write...)
	}
	for _, machine := range machines {
		run(machine, restartAll)
	}
}
