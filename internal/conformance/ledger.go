package conformance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// ledger is what exists by the evidence of the traffic, whatever the plugin says.
// It understands APIs in which a POST to a collection answers with an "id", or a
// PUT names what it makes, and a DELETE of that address ends it. Of any other it
// stays empty.
//
// An address is a guess, and a cloud may give an ID away again, so nothing is deleted
// unless the cloud has just shown it with the trial's name.
type ledger struct {
	// name is the trial's random one.
	name    string
	entries []entry
	// headers are those of each route's last successful read, with its credential.
	headers map[*route]http.Header
	// stale says that an entry is unconfirmed, or that a write may have taken one with it.
	stale bool
	// used says that there has been an entry, and missed that a write may have made something which got none.
	used, missed bool
}

// complete reports whether the ledger can vouch for all that was made.
func (l *ledger) complete() bool { return l.used && !l.missed }

// ended matches a resource that a cloud goes on showing for a while.
var ended = regexp.MustCompile(`(?i)"(status|state|provisioningState)":\s*"(deleted|deleting|terminated|destroyed)"`)

// entry is a resource that bears the trial's random name.
type entry struct {
	route *route
	path  string
}

func (e entry) url() string { return e.route.origin() + e.path }

func (l *ledger) record(way *route, e exchange, header http.Header) {
	at, _, _ := strings.Cut(e.uri, "?")
	had := len(l.entries)
	switch {
	case slices.Contains([]abi.Scheme{abi.SchemeSignature, abi.SchemeAWS, abi.SchemeVSphere}, way.credential.Scheme):
		// Without the key, or once the host has logged out, an entry could never be looked up.
	case e.status/100 != 2:
	case e.method == http.MethodGet:
		if l.headers == nil {
			l.headers = map[*route]http.Header{}
		}
		l.headers[way] = header.Clone()
	case e.method == http.MethodDelete:
		l.stale = true
	case e.method == http.MethodPut && strings.Contains(path.Base(at), l.name):
		l.add(entry{way, at})
	case e.method == http.MethodPost && e.write && bytes.Contains(e.body, []byte(l.name)):
		for _, id := range namedIDs(e.reply, l.name) {
			l.add(entry{way, strings.TrimSuffix(at, "/") + "/" + url.PathEscape(id)})
		}
	default:
		l.stale = l.stale || e.write
	}
	mayMake := e.landed() && (e.method == http.MethodPost || e.method == http.MethodPut) && strings.Contains(e.key(), l.name)
	changesAnEntry := slices.ContainsFunc(l.entries, func(known entry) bool { return strings.HasPrefix(at+"/", known.path+"/") })
	l.missed = l.missed || mayMake && len(l.entries) == had && !changesAnEntry
}

// add takes only what the manifest allows to be read and deleted.
func (l *ledger) add(e entry) {
	allowed := func(method string) bool {
		return slices.ContainsFunc(e.route.Rules, func(rule abi.Rule) bool { return e.route.allows(rule, method, e.path) })
	}
	if allowed(http.MethodGet) && allowed(http.MethodDelete) && !slices.Contains(l.entries, e) {
		l.entries, l.used, l.stale = append(l.entries, e), true, true
	}
}

// namedIDs finds the "id" of the reply, and of each object in it, whose "name" has the trial's.
func namedIDs(reply []byte, name string) (ids []string) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(reply, &members) // any other reply has no ID
	candidates := []json.RawMessage{reply}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		candidates = append(candidates, members[key])
	}
	for _, candidate := range candidates {
		var made struct {
			ID   json.RawMessage
			Name string
		}
		if json.Unmarshal(candidate, &made) != nil || !strings.Contains(made.Name, name) {
			continue
		}
		var text string
		var number json.Number
		_, _ = json.Unmarshal(made.ID, &text), json.Unmarshal(made.ID, &number) // it is one or the other
		if id := cmp.Or(text, number.String()); strings.Trim(id, ".") != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// ask sends a request of the suite's own about an entry.
func (l *ledger) ask(ctx context.Context, method string, e entry) (exchange, error) {
	asked := exchange{method: method, uri: e.path}
	header := l.headers[e.route]
	if header == nil {
		header = http.Header{}
	}
	_, err := e.route.send(ctx, &asked, header)
	return asked, err
}

// look asks after an entry. It is gone also if it is going, or if another's resource has
// its address. With no clear answer, it is neither there nor gone.
func (l *ledger) look(ctx context.Context, e entry) (there, gone bool) {
	got, err := l.ask(ctx, http.MethodGet, e)
	if err != nil {
		return false, false
	} else if got.status/100 != 2 {
		return false, got.status == http.StatusNotFound || got.status == http.StatusGone
	}
	last := path.Base(e.path)
	own := strings.Contains(last, l.name) || slices.ContainsFunc(namedIDs(got.reply, l.name), func(id string) bool { return url.PathEscape(id) == last })
	there = own && !ended.Match(got.reply)
	return there, !there
}

// deleteAll tries each entry once, the newest first.
func (l *ledger) deleteAll(ctx context.Context) {
	for _, e := range slices.Backward(l.entries) {
		if there, _ := l.look(ctx, e); there {
			_, _ = l.ask(ctx, http.MethodDelete, e) // what stays is seen next
		}
	}
	l.stale = true
}

// existing returns the entries, without those that are gone.
func (l *ledger) existing(ctx context.Context) []entry {
	if l.stale {
		l.stale = false
		l.entries = slices.DeleteFunc(l.entries, func(e entry) bool {
			there, gone := l.look(ctx, e)
			l.stale = l.stale || !there && !gone
			return gone
		})
	}
	return slices.Clone(l.entries)
}
