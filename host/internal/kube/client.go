package kube

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

const (
	fieldManager    = "slipway"
	systemNamespace = "kube-system"
	requestTimeout  = 10 * time.Second
)

// Client talks to one API server. It is client-go's REST client with only the
// core types: the full clientset would slow the start of every command.
type Client struct {
	rest      *rest.RESTClient
	transport *transport
	// resources holds what discovery has said of each kind.
	resources sync.Map
	ccm       ccmWatch
}

// NewClient makes a client. It sends nothing yet.
func NewClient(access Access) (*Client, error) {
	var proxy func(*http.Request) (*url.URL, error) // the environment's
	if access.Dial != nil {
		proxy = http.ProxyURL(nil)
	}
	return newClient(&rest.Config{
		Dial:            access.Dial,
		Proxy:           proxy,
		Host:            access.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(access.CA), CertData: []byte(access.Identity.Public), KeyData: []byte(access.Identity.Private)},
	})
}

// speakCore completes a configuration that says where the server is, and who we are.
func speakCore(config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, ""
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.WarningHandler = fieldManager, rest.NoWarnings{}
	config.QPS = -1 // the server's own fairness rules are enough
	return nil
}

func newClient(config *rest.Config) (*Client, error) {
	if err := speakCore(config); err != nil {
		return nil, err
	}
	transport, err := newTransport(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: transport, Timeout: requestTimeout})
	return &Client{rest: client, transport: transport}, err
}

// Close ends the client's connections. A nil Client has none, and nor has a [Shared] one.
func (c *Client) Close() {
	if c != nil && c.transport != nil {
		c.transport.dialer.CloseAll()
	}
}

// request leaves retries to the caller, whose graph does not hold a slot for them.
func (c *Client) request(method string) *rest.Request { return c.rest.Verb(method).MaxRetries(0) }

// Ready checks that the server is ready, and that it takes us for an administrator.
func (c *Client) Ready(ctx context.Context) error {
	if err := c.request(http.MethodGet).AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	return c.request(http.MethodGet).Resource("namespaces").Name(systemNamespace).Do(ctx).Error()
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
