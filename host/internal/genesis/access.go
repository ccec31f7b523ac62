package genesis

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Access is the way to the node's own API server. All but the URL are PEM.
type Access struct {
	Server      string `json:"server"`
	CA          []byte `json:"ca"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

type object = map[string]any

func (a Access) kubeconfig() []byte {
	named := func(kind string, entry object) []object { return []object{{"name": "genesis", kind: entry}} }
	data, _ := json.Marshal(object{ // it is plain data
		"apiVersion": "v1", "kind": "Config", "current-context": "genesis",
		"clusters": named("cluster", object{"server": a.Server, "certificate-authority-data": a.CA}),
		"users":    named("user", object{"client-certificate-data": a.Certificate, "client-key-data": a.Key}),
		"contexts": named("context", object{"cluster": "genesis", "user": "genesis"}),
	})
	return data
}

// createNamespace leaves one that exists as it is. helm's --create-namespace
// applies a bare one, which takes off the labels that any release has given it.
func (a Access) createNamespace(ctx context.Context, name string) error {
	identity, err := tls.X509KeyPair(a.Certificate, a.Key)
	if err != nil {
		return err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{identity}}
	config.RootCAs.AppendCertsFromPEM(a.CA)
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	send := func(method, path string, body []byte) (int, error) {
		request, err := http.NewRequestWithContext(ctx, method, a.Server+"/api/v1/namespaces"+path, bytes.NewReader(body))
		if err != nil {
			return 0, err
		}
		request.Header.Set("Content-Type", "application/json")
		reply, err := client.Do(request)
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		if reply.StatusCode < http.StatusMultipleChoices {
			return reply.StatusCode, nil
		}
		var status struct{ Message string }
		_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<16)).Decode(&status)
		return reply.StatusCode, fmt.Errorf("%s: %s", reply.Status, status.Message)
	}
	// An admission policy may refuse to create one that exists.
	code, err := send(http.MethodGet, "/"+name, nil)
	if code == http.StatusNotFound {
		body, _ := json.Marshal(object{"metadata": object{"name": name}})
		code, err = send(http.MethodPost, "", body)
	}
	if err != nil && code != http.StatusConflict {
		return fmt.Errorf("making the namespace %s: %w", name, err)
	}
	return nil
}
