package main

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/awssim"
)

const (
	replyTime = 50 * time.Millisecond
	bootTime  = 20 * time.Second
	// EC2's default bucket for RunInstances holds so many requests, and gains so many a second.
	launchBurst, launchRate = 5, 2
)

var operator = awssim.User{KeyID: "AKIABENCHMARK0000000", Secret: "simulated", Grants: []awssim.Grant{{Actions: []string{"*"}, Resources: []string{"*"}}}}

// account is a simulated AWS account that answers slowly, and throttles each action as EC2 does.
type account struct {
	*awssim.Sim
	requests, throttled, replyBytes atomic.Int64

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
}

func newAccount(models awssim.Models) *account {
	return &account{
		Sim:     awssim.New(awssim.Options{Models: models, Users: []awssim.User{operator}, Boot: bootTime}),
		buckets: map[string]*rate.Limiter{},
	}
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	due := time.After(replyTime)
	body, _ := io.ReadAll(r.Body) // the simulator refuses what was cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply := httptest.NewRecorder()
	if a.requests.Add(1); a.admit(body) {
		a.Sim.ServeHTTP(reply, r)
	} else {
		a.throttled.Add(1)
		awssim.Throttle(reply, body)
	}
	a.replyBytes.Add(int64(reply.Body.Len()))
	<-due
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // fails only if the CLI has gone
}

func (a *account) admit(body []byte) bool {
	form, _ := url.ParseQuery(string(body))
	action := form.Get("Action")
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.buckets[action] != nil:
	case action == "RunInstances":
		a.buckets[action] = rate.NewLimiter(launchRate, launchBurst)
	case awssim.IsWrite(body):
		a.buckets[action] = rate.NewLimiter(5, 50)
	default:
		a.buckets[action] = rate.NewLimiter(20, 100)
	}
	return a.buckets[action].Allow()
}

func (a *account) machines() (machines int) {
	for _, resource := range a.Inventory() {
		if resource.Kind == "instance" {
			machines++
		}
	}
	return machines
}
