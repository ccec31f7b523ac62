package conformance

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
)

const (
	// relayPatience is longer than the host's own for a reply.
	relayPatience = time.Minute
	maxRelayed    = 64 << 20
)

// relay is one trial's [Cloud] in an [Account]. It passes requests on to the real
// endpoints, and knows only the clusters of that trial.
type relay struct {
	t *trial
	// name begins the name of each of the trial's clusters.
	name string
	// routes are by the address at which the proxy stands in for an endpoint.
	routes   map[string]*route
	clusters []*member

	mu      sync.Mutex
	ledger  ledger
	landed  []exchange
	written time.Time
	// surveyed has the reads of the last survey, and unreachable ends one that is under way.
	surveyed    []exchange
	unreachable context.CancelCauseFunc
}

// route is the way to one endpoint.
type route struct {
	abi.Endpoint
	credential abi.Credential
	// front is the base URL that the CLI is given. It has the same path as base, which may be signed.
	front     string
	base      *url.URL
	transport *http.Transport
}

func (r *relay) open(e abi.Endpoint, address string) error {
	a := r.t.account
	way := &route{
		Endpoint: e, credential: credentialOf(r.t.manifest, e), base: a.Endpoints[e.Name],
		// With no connection reused, Go repeats no write.
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	}
	way.front = address + way.base.EscapedPath()
	for _, credential := range r.t.manifest.Permissions.Credentials {
		if file, ok := a.file.cloud()[credential.CAKey].(string); ok && (credential.Name == e.Credential || credential.Login == e.Name) {
			roots := x509.NewCertPool()
			if text, err := os.ReadFile(file); err != nil || !roots.AppendCertsFromPEM(text) {
				return fmt.Errorf("cloud.%s: no certificate can be read from %s; give a file in PEM", credential.CAKey, file)
			}
			way.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
		}
	}
	r.routes[strings.TrimPrefix(address, "http://")] = way
	return nil
}

func (r *relay) routeOf(request *http.Request) *route {
	return r.routes[request.Context().Value(http.LocalAddrContextKey).(net.Addr).String()]
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	way := r.routeOf(request)
	body, _ := io.ReadAll(request.Body) // the proxy has it in memory
	e := exchange{method: request.Method, uri: request.RequestURI, body: body, write: r.IsWrite(request, body)}
	header := request.Header.Clone()
	if signsHost(way.credential) {
		header.Set("Host", request.Host)
	}
	// A write whose sender is killed is seen through, so that it is on record.
	reply, err := way.send(context.WithoutCancel(request.Context()), &e, header)

	r.mu.Lock()
	defer r.mu.Unlock()
	if e.write {
		r.written = time.Now()
	}
	if err != nil {
		if r.unreachable != nil {
			r.unreachable(fmt.Errorf("%s does not answer: %w; start the cloud's fake, or give its address with --endpoint", way.base, err))
		}
		panic(http.ErrAbortHandler)
	}
	if e.landed() {
		r.landed = append(r.landed, e)
	} else if r.unreachable != nil {
		r.surveyed = append(r.surveyed, e)
	}
	r.ledger.record(way, e, request.Header)

	// Links to the next page, or to an operation, must lead through the proxy too.
	for name, values := range reply {
		for _, value := range values {
			w.Header().Add(name, string(way.redirect([]byte(value))))
		}
	}
	w.Header().Del("Content-Length")
	w.WriteHeader(e.status)
	_, _ = w.Write(way.redirect(e.reply)) // to memory
}

// send fills in the exchange's status and reply.
func (way *route) send(ctx context.Context, e *exchange, header http.Header) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, relayPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, e.method, way.origin()+e.uri, bytes.NewReader(e.body))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = header.Clone(), header.Get("Host")
	request.Header.Del("Accept-Encoding") // Go then asks for gzip, and undoes it
	response, err := way.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // it has been read
	e.status = response.StatusCode
	e.reply, err = io.ReadAll(io.LimitReader(response.Body, maxRelayed))
	return response.Header, err
}

func (way *route) origin() string { return way.base.Scheme + "://" + way.base.Host }

// redirect rewrites the endpoint's own URLs, also with slashes escaped as JSON may have them.
func (way *route) redirect(text []byte) []byte {
	from, to := way.base.String()+"/", way.front+"/"
	text = bytes.ReplaceAll(text, []byte(from), []byte(to))
	return bytes.ReplaceAll(text, []byte(strings.ReplaceAll(from, "/", `\/`)), []byte(to))
}

func (r *relay) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, `{"message": "too many requests"}`, http.StatusTooManyRequests)
}

func (r *relay) File(Variant) (string, error) {
	file, endpoints := maps.Clone(r.t.account.file.common), table{}
	for _, way := range r.routes {
		endpoints[way.Name] = way.front
	}
	file["endpoints"] = endpoints
	text, err := toml.Marshal(file)
	return string(text), err
}

// UserData is the whole of each request that made a machine.
func (r *relay) UserData() (all []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.landed {
		if makesMachine(e) {
			all = append(all, string(e.body))
		}
	}
	return all
}

// ReadBack has no client but the plugin, whose list must have each machine once.
func (r *relay) ReadBack(_ context.Context, _ string, cluster Cluster) error {
	i := slices.IndexFunc(r.clusters, func(m *member) bool { return slices.Contains(m.ids, cluster.ID) })
	if i < 0 {
		return fmt.Errorf("no cluster has had the ID %q", cluster.ID)
	}
	c := r.clusters[i].cluster
	listed, err := r.survey(c, cluster.ID)
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(key string) bool { return !r.isMachine(key) })
	if want := len(c.state().Roster.Machines); len(listed) != want {
		return fmt.Errorf("without the state, the plugin finds %d machines of %d:%s", len(listed), want, list(listed))
	}
	return nil
}

// isMachine takes a "kind/name".
func (r *relay) isMachine(key string) bool {
	return slices.ContainsFunc(r.t.manifest.Kinds, func(kind abi.Kind) bool { return kind.Machine && strings.HasPrefix(key, kind.Name+"/") })
}

// The rest of a [Cloud] needs a way in. The scenarios that rest on it are not run.

func (*relay) Env() map[string]string        { return nil }
func (*relay) Violations() []string          { return nil }
func (*relay) SetQuota(int) string           { return "" }
func (*relay) Withdraw()                     {}
func (*relay) Plant(Planting, Cluster) error { return ErrNoSuchThing }
func (*relay) Drifts() []Drift               { return nil }
