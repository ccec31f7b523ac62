package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
)

// fault is what the proxy does to one request.
type fault int

const (
	pass fault = iota
	// These three strike after the cloud has answered.
	dropReply   // the connection is closed
	serverError // the reply becomes a gateway's 502
	kill        // the CLI gets SIGKILL, and the connection is closed
	// These two keep the request from the cloud.
	throttle // the cloud's own refusal
	echo     // a 400 that quotes the request, credentials and all
)

// exchange is a request and, once the cloud has answered, its reply.
type exchange struct {
	method, uri string
	body        []byte
	write       bool
	status      int
	reply       []byte
}

func (e exchange) landed() bool { return e.write && e.status/100 == 2 }

// key is the same for a request and its repetitions.
func (e exchange) key() string { return e.method + " " + e.uri + " " + string(e.body) }

func (e exchange) String() string {
	return fmt.Sprintf("%s %s %.120s → %d", e.method, e.uri, e.body, e.status)
}

// faults decide what happens to each request of one command. They are called
// one at a time, and either may be nil.
type faults struct{ before, after func(exchange) fault }

// proxy stands between the CLI and the cloud. It is the CLI's HTTP proxy as
// well, so that a request for any other host ends here.
type proxy struct {
	mu      sync.Mutex
	cloud   Cloud
	current *traffic
	strays  []string
}

// traffic is what passes during one command.
type traffic struct {
	faults
	kill      func()
	exchanges []exchange
	inFlight  sync.WaitGroup
}

// watch applies faults until stop, which returns the requests in between. It waits
// for those that a killed command left in flight, or they would race the next.
func (p *proxy) watch(f faults, kill func()) (stop func() []exchange) {
	t := &traffic{faults: f, kill: kill}
	p.locked(func() { p.current = t })
	return func() []exchange {
		p.locked(func() { p.current = nil })
		t.inFlight.Wait()
		return t.exchanges
	}
}

func (p *proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect || r.URL.IsAbs() {
		p.locked(func() { p.strays = append(p.strays, r.Host) })
		http.Error(w, "only the simulated cloud may be called", http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the sender was killed half way
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var cloud Cloud
	if p.locked(func() { cloud = p.cloud }); cloud == nil {
		http.Error(w, "the cloud is being set up", http.StatusServiceUnavailable)
		return
	}
	e := exchange{method: r.Method, uri: r.RequestURI, body: body, write: cloud.IsWrite(r, body)}
	t, verdict := &traffic{}, pass
	p.locked(func() {
		if p.current != nil {
			t = p.current
		}
		t.inFlight.Add(1)
		if t.before != nil {
			verdict = t.before(e)
		}
	})
	defer t.inFlight.Done()

	reply := &recorder{header: http.Header{}}
	switch verdict {
	case throttle:
		cloud.Throttle(reply, r, body)
	case echo:
		http.Error(reply, fmt.Sprintf("cannot read %s %s", proofs(r.Header), body), http.StatusBadRequest)
	default:
		cloud.ServeHTTP(reply, r)
	}
	e.status, e.reply = cmp.Or(reply.status, http.StatusOK), reply.body.Bytes()
	p.locked(func() {
		t.exchanges = append(t.exchanges, e)
		if t.after != nil {
			verdict = t.after(e)
		}
	})

	switch verdict {
	case kill:
		t.kill()
		fallthrough
	case dropReply:
		panic(http.ErrAbortHandler)
	case serverError:
		http.Error(w, "Bad Gateway", http.StatusBadGateway)
	default:
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(e.status)
		_, _ = w.Write(e.reply) // fails only if the CLI has gone
	}
}

// recorder holds the cloud's reply until its fate is decided.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) Flush() {}

func (r *recorder) WriteHeader(status int) {
	if r.status < http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	return r.body.Write(p)
}

// listen opens a port of loopback, on which the proxy answers until stop.
func (p *proxy) listen() (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: p, ReadHeaderTimeout: deadline}
	go func() { _ = server.Serve(listener) }() // it ends with stop
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}

// proofs are the values of the headers that may hold a credential.
func proofs(header http.Header) (values []string) {
	for name := range header {
		if !slices.Contains([]string{"Accept", "Accept-Encoding", "Content-Length", "Content-Type", "User-Agent"}, name) {
			values = append(values, header[name]...)
		}
	}
	return values
}

// atWrite strikes the nth write that lands.
func atWrite(n int, f fault) faults {
	return faults{after: func(e exchange) fault {
		if e.landed() {
			if n--; n == 0 {
				return f
			}
		}
		return pass
	}}
}

// atEveryWrite strikes each write that lands, but spares its repetitions. It stops
// well past the expected number, or a plugin that makes duplicates would never end.
func atEveryWrite(f fault, expected int) faults {
	struck := map[string]bool{}
	return faults{after: func(e exchange) fault {
		if !e.landed() || struck[e.key()] || len(struck) == 2*expected {
			return pass
		}
		struck[e.key()] = true
		return f
	}}
}

// makesMachine knows such a request by the throwaway host key that it carries.
func makesMachine(e exchange) bool {
	return e.write && slices.ContainsFunc(decodings(e.body), func(text []byte) bool { return bytes.Contains(text, []byte("PRIVATE KEY")) })
}
