package main

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	// mostTries bounds how often a write is begun whose operation fails for a passing reason.
	mostTries = 8
	// namesPerRequest keeps a filter short.
	namesPerRequest = 25
)

// token is the state of a pending write.
type token struct {
	// Operation is the path of the one to wait for. Without one, the resource itself is watched.
	Operation string `json:"operation,omitempty"`
	// Resource is the path at which the write goes on afterwards. Without one it is then done.
	Resource string `json:"resource,omitempty"`
	// Step is how many of the steps that follow a creation are behind it.
	Step  int `json:"step,omitempty"`
	Tries int `json:"tries,omitempty"`
}

func (t token) String() string { return string(kit.JSON(t)) }

func parseToken(text string) token { return kit.Token[token](text) }

func (t token) watched() string { return cmp.Or(t.Operation, t.Resource) }

// request starts an operation.
type request struct {
	method, path string
	body         any
}

func (r request) start(t token) (pending string, err error) {
	var operation struct {
		Link string `json:"selfLink"`
	}
	if err := compute.JSON(r.method, r.path, r.body, &operation); err != nil {
		return "", err
	}
	if t.Operation = pathOf(operation.Link); t.Operation == "" {
		return "", sdk.Retry("the reply to %s %s names no operation", r.method, r.path)
	}
	return t.String(), nil
}

// try starts a write's first operation, perhaps again. Only the first try has the
// host's key, which would bring the same operation back.
func try[S any](w sdk.Write[S, outputs], r request, resource string) (pending string, err error) {
	tries := parseToken(w.Resume).Tries
	if tries == 0 {
		r.path = withQuery(r.path, map[string]string{"requestId": w.IdempotencyKey})
	} else if tries >= mostTries {
		return "", sdk.Fatal("run the command again", "%s %s has had no effect in %d tries", r.method, r.path, tries)
	}
	return r.start(token{Resource: resource, Tries: tries + 1})
}

// remove succeeds if the resource is gone already.
func remove[S any](w sdk.Write[S, outputs]) (string, error) {
	pending, err := try(w, request{"DELETE", pathOf(w.Actual.Outputs.Link), nil}, "")
	if sdk.IsNotFound(err) {
		return "", nil
	}
	return pending, err
}

// watchable is an operation or a resource.
type watchable struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Errors []struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"errors" select:"error/errors"`
}

// starting holds for an instance or an address that is still being made.
func starting(status string) bool {
	return slices.Contains([]string{"PENDING", "PROVISIONING", "STAGING", "RESERVING"}, status)
}

// poll reads by one list the operations that are in one place.
func poll(_ abi.Cluster, texts []string) ([]sdk.Progress[outputs], error) {
	tokens, names := make([]token, len(texts)), map[string][]string{}
	for i, text := range texts {
		tokens[i] = parseToken(text)
		at := tokens[i].watched()
		names[path.Dir(at)] = append(names[path.Dir(at)], path.Base(at))
	}
	seen := map[string]*watchable{}
	for _, dir := range slices.Sorted(maps.Keys(names)) {
		for chunk := range slices.Chunk(names[dir], namesPerRequest) {
			if len(chunk) == 1 {
				continue
			}
			// What is on a later page, or not listed yet, is asked after singly.
			found, _, err := list[watchable](dir, strings.Join(chunk, "|"), "")
			if err != nil {
				return nil, err
			}
			for _, each := range found {
				seen[dir+"/"+each.Name] = &each
			}
		}
	}
	progress := make([]sdk.Progress[outputs], len(tokens))
	for i, t := range tokens {
		now := seen[t.watched()]
		if now == nil {
			var err error
			if now, err = find[watchable](compute, t.watched()); err != nil {
				return nil, err
			}
		}
		progress[i] = t.progress(now)
	}
	return progress, nil
}

// progress has the write resumed whenever that must look for itself what has come of it.
func (t token) progress(now *watchable) sdk.Progress[outputs] {
	switch {
	case now == nil: // Google keeps an operation for only so long
		return sdk.Progress[outputs]{State: abi.PollResume}
	case t.Operation == "" && starting(now.Status), t.Operation != "" && now.Status != "DONE":
		return sdk.Progress[outputs]{State: abi.PollPending}
	case len(now.Errors) > 0:
		cause := now.Errors[0]
		err := &abi.Error{Class: abi.ErrorFatal}
		explain(err, cause.Code, "", cause.Message)
		// What is not found is gone already, or too new to be known everywhere.
		passing := err.Class == abi.ErrorRetry || strings.HasSuffix(cause.Code, "RESOURCE_NOT_FOUND")
		if passing && t.Step == 0 && t.Tries < mostTries {
			return sdk.Progress[outputs]{State: abi.PollResume}
		}
		err.Mend = cmp.Or(err.Mend, "run the command again once that is mended")
		return sdk.Progress[outputs]{Err: err}
	case t.Resource == "":
		return sdk.Progress[outputs]{State: abi.PollDone}
	}
	return sdk.Progress[outputs]{State: abi.PollResume}
}
