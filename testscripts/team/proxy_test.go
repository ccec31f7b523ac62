//go:build e2e && linux

package team

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// longLease is never renewed in a test, and [site.hurried] makes it lapse in a second.
const longLease = "SLIPWAY_LEASE=1h"

func newProxy(t *testing.T, target string) *httputil.ReverseProxy {
	to, err := url.Parse(target)
	check(t, err)
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			r.Out.Host = r.In.Host // which is signed
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
}

// through returns the variables with which the CLI reaches both stores through a handler.
func (s *site) through(t *testing.T, wrap func(*httputil.ReverseProxy) http.Handler) []string {
	kube := newProxy(t, s.kube.URL)
	kube.Transport = s.kube.Client(t, s.kube.Admin).Transport
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(api.Config{
		Clusters: map[string]*api.Cluster{"proxy": {Server: serve(t, wrap(kube))}},
		Contexts: map[string]*api.Context{"proxy": {Cluster: "proxy"}}, CurrentContext: "proxy",
	}, path))
	return []string{"KUBECONFIG=" + path, "AWS_ENDPOINT_URL_S3=" + serve(t, wrap(newProxy(t, s.s3.URL)))}
}

// ignoring is an S3 service that takes no notice of some headers.
func (s *site) ignoring(t *testing.T, headers ...string) []string {
	proxy := newProxy(t, s.s3.URL)
	forward := proxy.Rewrite
	proxy.Rewrite = func(r *httputil.ProxyRequest) {
		forward(r)
		for _, name := range headers {
			r.Out.Header.Del(name)
		}
		keys := aws.Credentials{AccessKeyID: s.s3.KeyID, SecretAccessKey: s.s3.Secret}
		if err := v4.NewSigner().SignHTTP(r.In.Context(), keys, r.Out, r.In.Header.Get("X-Amz-Content-Sha256"), "s3", "us-east-1", time.Now()); err != nil {
			t.Error(err)
		}
	}
	return []string{"AWS_ENDPOINT_URL_S3=" + serve(t, proxy)}
}

// hurried shows the CLI each [longLease] as one of a second, as if an hour had gone by.
func (s *site) hurried(t *testing.T) []string {
	return s.through(t, func(proxy *httputil.ReverseProxy) http.Handler {
		proxy.ModifyResponse = func(reply *http.Response) error {
			if reply.Request.Method != http.MethodGet || reply.StatusCode != http.StatusOK {
				return nil
			}
			body, err := io.ReadAll(reply.Body)
			if err == nil && strings.Contains(reply.Request.URL.Path, "/secrets/") {
				body, err = shortenInSecret(body)
			} else {
				body = shorten(body)
			}
			reply.Body.Close()
			reply.Body = io.NopCloser(bytes.NewReader(body))
			reply.Header.Set("Content-Length", strconv.Itoa(len(body)))
			return err
		}
		return proxy
	})
}

func shorten(record []byte) []byte {
	return bytes.Replace(record, []byte(`"seconds":3600`), []byte(`"seconds":1`), 1)
}

func shortenInSecret(body []byte) ([]byte, error) {
	var secret corev1.Secret
	if err := json.Unmarshal(body, &secret); err != nil {
		return nil, err
	}
	for key, packed := range secret.Data {
		record, err := gunzip(packed)
		if err != nil {
			return nil, err
		}
		var out bytes.Buffer
		packer := gzip.NewWriter(&out)
		_, _ = packer.Write(shorten(record)) // a buffer does not fail
		_ = packer.Close()
		secret.Data[key] = out.Bytes()
	}
	return json.Marshal(secret)
}

func gunzip(packed []byte) ([]byte, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacker)
}
