package routes

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// guardedProxy serves those who know the login. It answers plain requests itself, with their URL.
func guardedProxy(t *testing.T, user, password string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gotUser, gotPassword, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
		if gotUser != user || gotPassword != password {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, r.RequestURI)
			return
		}
		target, err := net.Dial("tcp", r.Host)
		if err != nil {
			t.Error(err)
			return
		}
		defer target.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.0 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, target) }()
		_, _ = io.Copy(target, client)
	}))
	t.Cleanup(server.Close)
	return server
}

// throughRelay returns the body of an answer, or else its status or the error.
func throughRelay(t *testing.T, config protocol.Relay, site *httptest.Server, target string) string {
	handler, err := newRelay(config)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()
	transport := site.Client().Transport.(*http.Transport).Clone()
	transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(&url.URL{Scheme: "http", Host: server.Listener.Addr().String()}), true
	response, err := (&http.Client{Transport: transport}).Get(target)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.Status
	}
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// echoLogin is a site that answers with "site", and any login that reached it.
func echoLogin(t *testing.T) *httptest.Server {
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "site"+r.Header.Get("Proxy-Authorization"))
	}))
	t.Cleanup(site.Close)
	return site
}

func TestAnyPasswordReachesTheProxyAndNoOneElse(t *testing.T) {
	site, random := echoLogin(t), rand.New(rand.NewPCG(5, 6))
	pieces := []string{`"`, "'", "\n", "\r\n", "$(reboot)", "{{.}}", "%41", "%", "@", ":", "/", "#", " ", `\`, "é", "a"}
	for range 20 {
		password := ""
		for range 1 + random.IntN(12) {
			password += pieces[random.IntN(len(pieces))]
		}
		config := protocol.Relay{Proxy: guardedProxy(t, `CORP\me`, password).URL, User: `CORP\me`, Password: password}
		const plain = "http://mirror.test/pool/g%2b%2b_1.deb?a=1;b=%zz"
		for target, want := range map[string]string{site.URL: "site", plain: plain} {
			if got := throughRelay(t, config, site, target); got != want {
				t.Errorf("with the password %q, %s gives %q", password, target, got)
			}
		}
	}
}

func TestTheRelaysClientLearnsWhatWentWrong(t *testing.T) {
	site, proxy := echoLogin(t), guardedProxy(t, "me", "right")
	config := protocol.Relay{Proxy: proxy.URL, User: "me", Password: "mistaken"}
	expect := func(target, want string) {
		t.Helper()
		if got := throughRelay(t, config, site, target); !strings.Contains(got, want) || strings.Contains(got, config.Password) {
			t.Errorf("%s gives %q, want %q", target, got, want)
		}
	}
	expect(site.URL, "Proxy Authentication Required")
	expect("http://mirror.test/", "407 Proxy Authentication Required")
	// The login must not go to a proxy that cannot prove who it is.
	config.Proxy = site.URL
	expect(site.URL, "certificate signed by unknown authority")
	proxy.Close()
	config.Proxy = proxy.URL
	expect(site.URL, `no way to the proxy: "dial tcp `+proxy.Listener.Addr().String())
	expect("http://mirror.test/", "502 Bad Gateway")
}

func TestTheRelayAsksNoProxyToEchoTheLogin(t *testing.T) {
	handler, err := newRelay(protocol.Relay{Proxy: guardedProxy(t, "me", "right").URL, User: "me", Password: "right"})
	if err != nil {
		t.Fatal(err)
	}
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodTrace: http.StatusMethodNotAllowed} {
		answer := httptest.NewRecorder()
		if handler.ServeHTTP(answer, httptest.NewRequest(method, "http://mirror.test/", nil)); answer.Code != want {
			t.Errorf("%s gets %d, want %d", method, answer.Code, want)
		}
	}
}
