//go:build e2e && linux

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/bundle"
)

func init() {
	commands["stop-registry"], commands["push-index"] = cmdStopRegistry, cmdPushIndex
}

// registry is that of the script that is running.
var registry struct {
	client *http.Client
	stop   func()
}

func cmdStopRegistry(*testscript.TestScript, bool, []string) { registry.stop() }

// cmdPushIndex pushes the bundle's busybox as NAME:TAG, in an index whose first
// entry is for another architecture, and sets $INDEX to the index's digest.
func cmdPushIndex(ts *testscript.TestScript, _ bool, args []string) {
	address := "https://" + ts.Getenv("REGISTRY")
	name, tag, _ := strings.Cut(args[0], ":")
	index := v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex}
	for _, entry := range [][2]string{{"images/1.34.3/pause.tar", "386"}, {"images/busybox.tar", runtime.GOARCH}} {
		data, err := os.ReadFile(filepath.Join(os.Getenv("SLIPWAY_BUNDLE"), entry[0]))
		ts.Check(err)
		manifest, err := push(registry.client, address, name+":"+entry[1], data)
		ts.Check(err)
		manifest.Annotations, manifest.Platform = nil, &v1.Platform{OS: "linux", Architecture: entry[1]}
		index.Manifests = append(index.Manifests, manifest)
	}
	text, err := json.Marshal(index)
	ts.Check(err)
	_, err = send(registry.client, http.MethodPut, address+"/v2/"+name+"/manifests/"+tag, index.MediaType, text)
	ts.Check(err)
	ts.Setenv("INDEX", fmt.Sprintf("sha256:%x", sha256.Sum256(text)))
}

// cmdServeUpstream serves the bundle's programs as upstream lays them out, from
// the folder "mirror" at $MIRROR, and its images from a real registry at
// $REGISTRY, whose certificate it writes to registry.crt. Each line of
// mirror.log and registry.log is a request, and starts with its source.
func cmdServeUpstream(ts *testscript.TestScript, _ bool, _ []string) {
	dir := ts.Getenv("SLIPWAY_BUNDLE")
	manifest, err := bundle.Read(dir)
	ts.Check(err)
	ts.Setenv("MIRROR", serve(ts, outside+":0", "mirror.log", http.FileServer(http.Dir(ts.MkAbs("mirror")))))
	registry.client = startRegistry(ts)

	for _, file := range manifest.Files {
		if file.Kind != bundle.Program && file.Kind != bundle.Image {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Path))
		ts.Check(err)
		if file.Kind == bundle.Program {
			publish(ts, file, data)
		} else {
			_, reference, _ := strings.Cut(file.Image, "/")
			_, err := push(registry.client, "https://"+ts.Getenv("REGISTRY"), reference, data)
			ts.Check(err)
		}
	}
}

func publish(ts *testscript.TestScript, file bundle.File, data []byte) {
	// These are the versions that a new cluster asks for, whatever the bundle has.
	folder, name, sums, format := "dl.k8s.io/release/v"+file.Version+"/bin/linux/"+file.Arch, file.Name, file.Name+".sha256", "%[1]x"
	switch file.Name {
	case "containerd":
		folder, name = "github.com/containerd/containerd/releases/download/v2.3.4", "containerd-2.3.4-linux-"+file.Arch+".tar.gz"
		sums, format = name+".sha256sum", "%x  %s\n"
	case "cni-plugins":
		folder, name = "github.com/containernetworking/plugins/releases/download/v1.9.1", "cni-plugins-linux-"+file.Arch+"-v1.9.1.tgz"
		sums, format = name+".sha256", "%x  %s\n"
	case "etcdutl":
		version := "v" + map[string]string{"3.5": "3.5.21", "3.6": "3.6.5"}[file.Version[:3]]
		folder, name = "github.com/etcd-io/etcd/releases/download/"+version, "etcd-"+version+"-linux-"+file.Arch+".tar.gz"
		sums, format = "SHA256SUMS", "%x  %s\n"
	case "helm":
		folder, name = "get.helm.sh", "helm-v4.2.0-linux-"+file.Arch+".tar.gz"
		sums, format = name+".sha256sum", "%x  %s\n"
	case "runc":
		folder, name = "github.com/opencontainers/runc/releases/download/v1.4.3", "runc."+file.Arch
		sums, format = "runc.sha256sum", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n%x  %s\n-----BEGIN PGP SIGNATURE-----\n"
	}
	if strings.HasSuffix(name, "gz") {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, err := writer.Write(data)
		ts.Check(errors.Join(err, writer.Close()))
		data = packed.Bytes()
	}
	folder = ts.MkAbs("mirror/" + folder)
	ts.Check(os.MkdirAll(folder, 0o755))
	ts.Check(os.WriteFile(filepath.Join(folder, name), data, 0o644))
	ts.Check(os.WriteFile(filepath.Join(folder, sums), fmt.Appendf(nil, format, sha256.Sum256(data), name), 0o644))
}

func startRegistry(ts *testscript.TestScript) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(outside)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "registry"
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	ts.Check(err)
	private, err := x509.MarshalECPrivateKey(key)
	ts.Check(err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	ts.Check(os.WriteFile(ts.MkAbs("registry.crt"), certificate, 0o644))
	ts.Check(os.WriteFile(ts.MkAbs("registry.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}), 0o600))
	ts.Setenv("REGISTRY", outside+":5000")
	ts.Check(os.WriteFile(ts.MkAbs("registry.yml"), []byte(`version: 0.1
storage: {filesystem: {rootdirectory: registry}}
http: {addr: "`+outside+`:5000", tls: {certificate: registry.crt, key: registry.key}}
`), 0o644))

	server := exec.Command("docker-registry", "serve", "registry.yml")
	server.Dir, server.Stdout = ts.MkAbs("."), createLog(ts, "registry.log")
	ts.Check(server.Start())
	registry.stop = func() { _ = server.Process.Kill(); _ = server.Wait() }
	ts.Defer(registry.stop)

	transport := &http.Transport{}
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificate)
	client := &http.Client{Transport: transport}
	for attempt := 0; ; attempt++ {
		if _, err := send(client, http.MethodGet, "https://"+outside+":5000/v2/", "", nil); err == nil || attempt == 100 {
			ts.Check(err)
			return client
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// push uploads an OCI archive as name:tag, and returns its manifest.
func push(client *http.Client, registry, reference string, archive []byte) (v1.Descriptor, error) {
	name, tag, _ := strings.Cut(reference, ":")
	files := map[string][]byte{}
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return v1.Descriptor{}, err
		}
		if files[header.Name], err = io.ReadAll(reader); err != nil {
			return v1.Descriptor{}, err
		}
	}
	var index v1.Index
	if err := json.Unmarshal(files["index.json"], &index); err != nil {
		return v1.Descriptor{}, err
	}
	for file, data := range files {
		if digest, ok := strings.CutPrefix(file, "blobs/sha256/"); ok && digest != "" {
			upload, err := send(client, http.MethodPost, registry+"/v2/"+name+"/blobs/uploads/", "", nil)
			if err == nil {
				_, err = send(client, http.MethodPut, upload+"&digest=sha256:"+digest, "application/octet-stream", data)
			}
			if err != nil {
				return v1.Descriptor{}, err
			}
		}
	}
	manifest := index.Manifests[0]
	_, err := send(client, http.MethodPut, registry+"/v2/"+name+"/manifests/"+tag, manifest.MediaType, files["blobs/sha256/"+manifest.Digest.Encoded()])
	return manifest, err
}

func send(client *http.Client, method, url, contentType string, body []byte) (location string, err error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode >= 300 {
		return "", fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return response.Header.Get("Location"), nil
}
