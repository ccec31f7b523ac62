package routes

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// relayPatience is for reaching the proxy, and for a client's request to arrive.
const relayPatience = 30 * time.Second

// Relay passes requests on to a proxy, with its login added, until ctx ends.
//
// kubeadm copies the proxy's variables into pods' specs, and a static pod cannot
// use a Secret. So the variables name the relay, and only the relay has the password.
func Relay(ctx context.Context, config protocol.Relay) error {
	handler, err := newRelay(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: relayPatience}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	tellSystemd("READY=1")
	return server.Serve(listener)
}

type relay struct {
	// dial connects to the proxy.
	dial          func(context.Context) (net.Conn, error)
	authorization string
	plain         *httputil.ReverseProxy
}

func newRelay(config protocol.Relay) (*relay, error) {
	proxy, err := url.Parse(config.Proxy)
	if err != nil {
		return nil, err
	}
	port := proxy.Port()
	if port == "" {
		port = proxy.Scheme
	}
	address, dialer := net.JoinHostPort(proxy.Hostname(), port), &net.Dialer{Timeout: relayPatience}
	dial := dialer.DialContext
	if proxy.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: dialer}).DialContext
	}
	proxy.User = url.UserPassword(config.User, config.Password)
	return &relay{
		dial:          func(ctx context.Context) (net.Conn, error) { return dial(ctx, "tcp", address) },
		authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte(config.User+":"+config.Password)),
		plain: &httputil.ReverseProxy{
			// It would drop the parts of a query that it cannot parse.
			Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
			Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, DisableCompression: true, IdleConnTimeout: relayPatience},
		},
	}, nil
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch {
	case request.Method == http.MethodConnect:
		r.tunnel(w, request)
	case strings.EqualFold(request.Method, http.MethodTrace):
		// A proxy may answer it with the request itself, login and all.
		http.Error(w, "the relay does not pass TRACE on", http.StatusMethodNotAllowed)
	case request.URL.Scheme == "http":
		r.plain.ServeHTTP(w, request)
	default:
		http.Error(w, "this is Slipway's relay to the proxy", http.StatusBadRequest)
	}
}

// tunnel lets the client hear the proxy's own answer, whatever that is.
func (r *relay) tunnel(w http.ResponseWriter, request *http.Request) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	proxy, err := r.dial(request.Context())
	if err != nil {
		log.Print("reaching the proxy: ", err)
		// Clients show the status line, and not the body.
		_, _ = fmt.Fprintf(client, "HTTP/1.1 502 no way to the proxy: %s\r\nContent-Length: 0\r\n\r\n", strconv.QuoteToASCII(err.Error()))
		return
	}
	defer proxy.Close()
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: request.Host}, Host: request.Host, Header: request.Header}
	connect.Header.Set("Proxy-Authorization", r.authorization)
	if connect.Write(proxy) != nil {
		return
	}
	go func() {
		// A client that has finished sending may still be listening.
		if _, err := io.Copy(proxy, buffered.Reader); err != nil || proxy.(interface{ CloseWrite() error }).CloseWrite() != nil {
			_ = proxy.Close()
		}
	}()
	_, _ = io.Copy(client, proxy)
}
