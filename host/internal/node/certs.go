package node

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"strings"
)

// The script prints a line for each file that exists: its path, and its first
// certificate in base64. No other part of a file is let through, so no key is. It
// uses only what the image has, and changes nothing.
const certificatesScript = `
for file; do
	[ -e "$file" ] || continue
	printf '%s ' "$file"
	case $file in
	*.conf) sed -n 's/^ *client-certificate-data: *//p' "$file" | base64 -d ;;
	*) cat "$file" ;;
	esac | sed -n '/^-----BEGIN CERTIFICATE-----/,/^-----/{/^-----BEGIN CERTIFICATE-----/d;/^-----/q;p;}' | tr -d '\r\n'
	echo
done`

// Certificates reads the first certificate of each PEM file, and the client's of each
// kubeconfig, whose name must end in ".conf". A file that does not exist has no
// entry, and one that holds no certificate has nil.
func (c *Conn) Certificates(ctx context.Context, paths []string) (map[string]*x509.Certificate, error) {
	var output bytes.Buffer
	if err := c.script(ctx, nil, &output, certificatesScript, paths...); err != nil {
		return nil, err
	}
	return parseCertificates(output.String()), nil
}

func parseCertificates(output string) map[string]*x509.Certificate {
	found := map[string]*x509.Certificate{}
	for line := range strings.Lines(output) {
		path, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		der, _ := base64.StdEncoding.DecodeString(text) // what is left of it is no certificate
		found[path], _ = x509.ParseCertificate(der)
	}
	return found
}

// The script prints the first fault. The last two serve with certificates that they
// made themselves, on loopback.
const servingScript = `
ask() {
	name=$1
	shift
	answer=$(/usr/local/bin/kubectl --kubeconfig=/etc/kubernetes/admin.conf --request-timeout=5s get "$@" 2>&1) && return
	printf 'its %s is not ready: %s' "$name" "$(printf %s "$answer" | grep -o '\[-\][a-zA-Z/-]*' || printf %s "$answer" | tail -n 1)"
	exit
}
ask 'API server' --raw=/readyz
ask 'controller manager' --raw=/healthz --server=https://127.0.0.1:10257 --insecure-skip-tls-verify
ask scheduler --raw=/healthz --server=https://127.0.0.1:10259 --insecure-skip-tls-verify`

// Serving checks that a control plane's own API server is ready, which takes a
// quorum of etcd, and that its controller manager and its scheduler run.
func (c *Conn) Serving(ctx context.Context) error {
	var fault bytes.Buffer
	if err := c.script(ctx, nil, &fault, servingScript); err != nil || fault.Len() == 0 {
		return err
	}
	return errors.New(strings.Join(strings.Fields(fault.String()), " "))
}
