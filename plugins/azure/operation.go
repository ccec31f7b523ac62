package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// mostTries bounds how often a write is begun whose operation fails for a passing reason.
const mostTries = 8

// token is the state of a pending write.
type token struct {
	// Resource is the ID of what is written.
	Resource string `json:"resource"`
	// Operation is the URL to poll. Without one, the resource itself is watched.
	Operation string `json:"operation,omitempty"`
	// ByStatus says that the URL came as Location, and so answers with its HTTP status alone.
	ByStatus bool `json:"by_status,omitempty"`
	// Aim is creating or deleting, or else empty.
	Aim state `json:"aim,omitempty"`
	// Step is how many steps of an update have been begun.
	Step  int `json:"step,omitempty"`
	Tries int `json:"tries,omitempty"`
	// Failure ends the write once the operation, which clears up after it, is over.
	Failure *abi.Error `json:"failure,omitempty"`
}

func (t token) String() string { return string(kit.JSON(t)) }

func parseToken(text string) token { return kit.Token[token](text) }

// request is a write.
type request struct {
	method, url string
	body        object
	// etag, if set, has Azure refuse the write if the resource has changed since it was read.
	etag string
}

// start returns no token if the write is done already.
func (r request) start(t token) (pending string, reply []byte, err error) {
	req := sdk.Request{Method: r.method, URL: r.url, Header: map[string]string{}}
	if r.body != nil {
		req.Header["content-type"] = "application/json"
		if req.Body, err = json.Marshal(r.body); err != nil {
			return "", nil, err
		}
	}
	if r.etag != "" {
		req.Header["if-match"] = r.etag
	}
	answer, err := arm.Do(req)
	if err != nil {
		return "", nil, err
	}
	var written resource[provisioning]
	_ = json.Unmarshal(answer.Body, &written) // many replies have no body
	link := answer.Header["azure-asyncoperation"]
	if t.ByStatus = link == "" && answer.Status == statusAccepted; t.ByStatus {
		link = answer.Header["location"]
	}
	if now := written.Properties.State; answer.Status != statusAccepted && (now == succeeded || now == "" && link == "") {
		return "", answer.Body, nil
	}
	// The link may name another of Resource Manager's hosts, or spell out the port.
	if t.Operation = ""; strings.Contains(link, "/subscriptions/") {
		t.Operation = link[strings.Index(link, "/subscriptions/"):]
	}
	return t.String(), nil, nil
}

// outcome asks after the operation. Its state is empty if Azure has forgotten it.
func (t token) outcome() (now state, failure *abi.Error, err error) {
	reply, err := arm.Do(sdk.Request{Method: "GET", URL: t.Operation})
	const throttled = 429
	switch status := sdk.Status(err); {
	case status == statusNotFound:
		return "", nil, nil
	case t.ByStatus && status != 0 && status != throttled:
		failure, _ = errors.AsType[*abi.Error](err)
		return failed, failure, nil
	case err != nil:
		return "", nil, err
	case t.ByStatus && reply.Status == statusAccepted:
		return updating, nil, nil
	case t.ByStatus:
		return succeeded, nil, nil
	}
	var operation struct {
		Status state `json:"status"`
		Error  fault `json:"error"`
	}
	if err := json.Unmarshal(reply.Body, &operation); err != nil || operation.Status == "" {
		return "", nil, sdk.Retry("the operation on %s has no status", t.Resource)
	}
	if operation.Status.broken() {
		failure = &abi.Error{Class: abi.ErrorFatal}
		operation.Error.Code = cmp.Or(operation.Error.Code, string(operation.Status))
		operation.Error.explain(failure)
	}
	return operation.Status, failure, nil
}

// final returns nil if the write should be begun again.
func (t token) final(failure *abi.Error) *abi.Error {
	if failure.Class == abi.ErrorRetry && t.Tries+1 < mostTries {
		return nil
	} else if failure.Class == abi.ErrorRetry {
		failure.Class = abi.ErrorFatal
	}
	failure.Mend = cmp.Or(failure.Mend, "run the command again once that is mended")
	return failure
}

// remove succeeds if the resource is gone already.
func remove(c collection, id, resume string) (pending string, err error) {
	t := token{Resource: id, Aim: deleting}
	if resume != "" {
		if t.Tries = parseToken(resume).Tries + 1; t.Tries >= mostTries {
			return "", sdk.Fatal("run the command again", "%s is still there after %d tries to delete it", id, t.Tries)
		}
	}
	pending, _, err = request{method: "DELETE", url: c.url(id)}.start(t)
	if absent(err) {
		return "", nil
	}
	return pending, err
}

// sighting is what a read shows of a resource.
type sighting struct {
	state   state
	outputs outputs
}

// watcher polls the writes of one collection.
type watcher struct {
	from collection
	// list gives one page, by lower-case name.
	list func(s site, cursor string) (map[string]sighting, string, error)
}

// poll reads the collection's list if that can answer for several writes at once. It asks after
// an operation only where the list does not tell, which is so for every failure.
func (w watcher) poll(cluster abi.Cluster, texts []string) ([]sdk.Progress[outputs], error) {
	listed, whole := map[string]sighting{}, false
	// Beyond these pages it is cheaper to ask singly.
	for pages, cursor := 1, ""; pages < len(texts); pages++ {
		found, next, err := w.list(siteOf(cluster), cursor)
		if err != nil {
			return nil, err
		}
		for name, seen := range found {
			listed[name] = seen
		}
		// An item can slip from one page to another that has been read.
		if cursor, whole = next, next == "" && pages == 1; next == "" {
			break
		}
	}
	progress := make([]sdk.Progress[outputs], len(texts))
	for i, text := range texts {
		t := parseToken(text)
		switch seen, ok := listed[strings.ToLower(path.Base(t.Resource))]; {
		case seen.state.busy():
		case t.Aim == creating && seen.state == succeeded:
			progress[i] = sdk.Progress[outputs]{State: abi.PollDone, Outputs: seen.outputs}
		case t.Aim == deleting && whole && !ok && t.Failure == nil:
			progress[i].State = abi.PollDone
		default:
			var err error
			if progress[i], err = w.progress(t); err != nil {
				return nil, err
			}
		}
	}
	return progress, nil
}

// progress has the write resumed whenever that must look for itself what has come of it.
func (w watcher) progress(t token) (p sdk.Progress[outputs], err error) {
	var now state
	var failure *abi.Error
	if t.Operation != "" {
		now, failure, err = t.outcome()
	} else if found, unread := fetch[resource[provisioning]](w.from.url(t.Resource)); found != nil && found.Properties.State.busy() {
		now = found.Properties.State
	} else {
		err = unread
	}
	switch {
	case err != nil, now.busy():
	case t.Failure != nil:
		p.Err = t.Failure
	case failure != nil && t.Aim != creating && t.final(failure) != nil:
		p.Err = failure
	case now == succeeded && t.Aim == deleting:
		p.State = abi.PollDone
	default:
		p.State = abi.PollResume
	}
	return p, err
}
