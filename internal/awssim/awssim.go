// Package awssim simulates one AWS account, as far as a cluster needs EC2, Elastic Load Balancing, IAM and STS.
//
// Requests are read and replies written by botocore's descriptions of those APIs, so whatever they do not
// allow is refused, and noted in [Sim.Violations]. The rest follows AWS's documentation. None of it has been
// compared with a live account.
package awssim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
)

// The simulated account, and its one region.
const (
	Account = "123456789012"
	Region  = "eu-west-1"
)

// Options say how a simulator behaves.
type Options struct {
	Models Models
	Users  []User
	// PageSize, unless zero, is the most items in a page.
	PageSize int
	// Shuffle reorders the lists in every reply.
	Shuffle bool
	// Lag is how long a new resource is unknown to all that lists or names it.
	Lag time.Duration
	// Polls is how many reads see a pending state. Unwatched, it lasts as many seconds.
	Polls int
	// Boot, unless zero, is how long an instance is pending, however often it is read.
	Boot time.Duration
}

// Sim is an account. It serves all its APIs at one URL, and is safe for concurrent use.
type Sim struct {
	options Options

	mu          sync.Mutex
	resources   map[*kind][]object
	transitions []*transition
	tokens      map[string][2]object
	serial      int
	quota       int
	violations  []string
	shuffle     *rand.Rand
	// action and user are those of the request in hand.
	action string
	user   User
}

// actions maps an action's name to what turns its input into its output. To refuse, it panics with a [refusal].
type actions map[string]func(*Sim, object) object

var simulated = map[string][]actions{
	apiEC2: {vpcActions, routeActions, natActions, addressActions, groupActions, interfaceActions, tagActions,
		catalogActions, keyActions, instanceActions, profileAssociationActions, volumeActions},
	apiELB:     {balancerActions, listenerActions, targetActions, balancerTagActions},
	apiClassic: {classicActions},
	apiIAM:     {roleActions, profileActions},
	apiSTS:     {identityActions},
}

// New returns an account that holds nothing, not even a default VPC.
func New(options Options) *Sim {
	s := &Sim{options: options, resources: catalog(), tokens: map[string][2]object{}}
	if options.Shuffle {
		s.shuffle = rand.New(rand.NewPCG(1, 2))
	}
	return s
}

// api tells the APIs apart by their versions, since the two for load balancers share all else.
func api(values url.Values) string {
	for name, version := range versions {
		if version == values.Get("Version") {
			return name
		}
	}
	return ""
}

func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	status, reply := s.answer(r, body)
	send(w, status, reply)
}

func send(w http.ResponseWriter, status int, reply []byte) {
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.WriteHeader(status)
	_, _ = w.Write(reply) // fails only if the caller has gone
}

const requestID = "7a62c49f-347e-4fc4-9331-6e8eEXAMPLE"

func (s *Sim) answer(r *http.Request, body []byte) (status int, reply []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values, err := url.ParseQuery(string(body))
	name := api(values)
	m := s.options.Models[name]
	s.action = values.Get("Action")
	defer func() {
		if cause := recover(); cause != nil {
			refused := s.note(m, cause)
			status, reply = refused.status, errorReply(name == apiEC2, refused)
		}
	}()
	isForm := strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	if err != nil || !isForm || r.Method != http.MethodPost || r.URL.RequestURI() != "/" {
		panic(invalid("MalformedQueryString", "The request must be a form that is posted to /"))
	}
	if m == nil {
		panic(invalid("NoSuchVersion", "The requested version (%s) does not exist", values.Get("Version")))
	}
	s.authenticate(m, r, body)
	operation, ok := m.Operations[s.action]
	if !ok {
		panic(invalid("InvalidAction", "The action %s is not valid for this web service.", s.action))
	}
	values.Del("Action")
	values.Del("Version")
	in := m.decodeStructure(parseForm(values), m.shape(operation.Input), "")
	s.permit(m, in)
	s.catchUp()
	for _, set := range simulated[name] {
		if act := set[s.action]; act != nil && !in.is("DryRun") {
			return http.StatusOK, m.reply(s.action, act(s, in), s.shuffle)
		}
	}
	panic(unsimulated("this request"))
}

// note turns a panic into a refusal, and records it if it is a fault of the caller's or of the simulator's.
func (s *Sim) note(m *model, cause any) *refusal {
	r, ok := cause.(*refusal)
	if !ok {
		r = &refusal{status: 500, code: "InternalError", message: fmt.Sprintf("%v\n%s", cause, debug.Stack()), violation: true}
	}
	if r.status == 0 {
		r.status = m.status(r.code)
	}
	if r.violation {
		s.violations = append(s.violations, fmt.Sprintf("%s: %s: %s", s.action, r.code, r.message))
	}
	return r
}

// Violations lists the requests so far that no state of the account would have made valid, or that are not simulated.
func (s *Sim) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// Settle ends every pending state now.
func (s *Sim) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(func(*transition) bool { return true })
}

// Backdate runs calls as if long ago: what they make does not lag, and is no longer pending when it returns.
// Nothing else may call the account meanwhile.
func (s *Sim) Backdate(calls func()) {
	setLag := func(lag time.Duration) (was time.Duration) {
		s.mu.Lock()
		defer s.mu.Unlock()
		was, s.options.Lag = s.options.Lag, lag
		return was
	}
	defer setLag(setLag(0))
	calls()
	s.Settle()
}

// IsWrite tells a write from a read by a request's body.
func IsWrite(body []byte) bool {
	values, _ := url.ParseQuery(string(body))
	return !matches(`(Describe|Get|List)\w+`, values.Get("Action"))
}

// Throttle answers the request with this body as AWS does when a rate limit is used up.
func Throttle(w http.ResponseWriter, body []byte) {
	values, _ := url.ParseQuery(string(body))
	ec2, r := api(values) == apiEC2, &refusal{status: 400, code: "Throttling", message: "Rate exceeded"}
	if ec2 {
		r = &refusal{status: 503, code: "RequestLimitExceeded", message: "Request limit exceeded."}
	}
	send(w, r.status, errorReply(ec2, r))
}
