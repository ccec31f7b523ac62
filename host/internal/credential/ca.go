package credential

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"

	"github.com/slipway/slipway/host/internal/outside"
)

const maxCAFile = 1 << 20

// privateCA is the [Router] of a credential that knows no more than [abi.Credential.CAKey].
type privateCA struct {
	world     outside.World
	file, key string
}

func (p privateCA) Route(context.Context, []string) (Route, error) {
	if p.file == "" {
		return Route{}, nil
	}
	_, roots, err := readCA(p.world, p.file, "cloud."+p.key)
	return Route{TLS: &tls.Config{RootCAs: roots}}, err
}

// readCA returns a file's certificates, also as PEM with nothing else in it, such as
// a key that the file holds too. setting is where the user named the file.
func readCA(w outside.World, path, setting string) (text string, roots *x509.CertPool, err error) {
	rest, err := w.ReadStart(path, maxCAFile)
	if err != nil {
		return "", nil, unreadable(err, "the CA", "correct "+setting)
	}
	var certificates []byte
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		} else if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(certificates) {
		return "", nil, fatal("name a file of certificates in PEM in "+setting, "%s holds no certificate", path)
	}
	return string(certificates), roots, nil
}
