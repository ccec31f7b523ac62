package awssim

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// kind is a type of resource.
type kind struct {
	// name is what EC2 calls it in a tag specification.
	name string
	// id is the member that identifies one, and prefix how EC2's identifiers start.
	id, prefix string
	// notFound is the error code for an identifier that is unknown.
	notFound string
	// overLimit is the error code for one too many, and limit AWS's default quota.
	overLimit string
	limit     int
}

// insert stores a new resource, and gives it an identifier if it has none.
func (s *Sim) insert(k *kind, o object) object {
	if !o.has(k.id) {
		o[k.id] = s.newID(k.prefix)
	}
	o["visible"] = time.Now().Add(s.options.Lag)
	s.resources[k] = append(s.resources[k], o)
	return o
}

// newID returns identifiers in no order, as AWS does.
func (s *Sim) newID(prefix string) string {
	s.serial++
	return prefix + digest(strconv.Itoa(s.serial))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:17] }

func (s *Sim) remove(k *kind, match func(object) bool) {
	s.resources[k] = keep(s.resources[k], func(o object) bool { return !match(o) })
}

// all returns the resources that match, also those too new to be seen. Conflicts never lag.
func (s *Sim) all(k *kind, match func(object) bool) []object { return keep(s.resources[k], match) }

func (s *Sim) exists(k *kind, match func(object) bool) bool {
	return slices.ContainsFunc(s.resources[k], match)
}

func visible(o object) bool {
	from, _ := o["visible"].(time.Time)
	return !time.Now().Before(from)
}

// gone says whether a resource is only still listed.
func gone(o object) bool { return o.is("gone") }

func alive(o object) bool { return !gone(o) }

// lookup returns nil for a resource that is unknown, or too new to be seen.
func (s *Sim) lookup(k *kind, id string) object {
	return first(s.all(k, visible), where(k.id, id))
}

// get is lookup for a resource that must exist.
func (s *Sim) get(k *kind, id string) object {
	if id == "" {
		panic(invalid("MissingParameter", "The request must contain the parameter %s", k.id))
	}
	if !strings.HasPrefix(id, k.prefix) {
		panic(invalid(strings.Replace(k.notFound, "NotFound", "Malformed", 1), "Invalid id: %q (expecting \"%s...\")", id, k.prefix))
	}
	o := s.lookup(k, id)
	if o == nil {
		panic(refuse(k.notFound, "The %s '%s' does not exist", k.name, id))
	}
	return o
}

// among finds resources that are of one of several kinds, by how their identifiers start.
func (s *Sim) among(kinds []*kind, ids []string, malformed string) (found []object) {
	for _, id := range ids {
		i := slices.IndexFunc(kinds, func(k *kind) bool { return strings.HasPrefix(id, k.prefix) })
		if i < 0 {
			panic(invalid(malformed, "The ID '%s' is not valid", id))
		}
		found = append(found, s.get(kinds[i], id))
	}
	return found
}

// list returns what a read can see of a kind, and counts as a poll of it.
func (s *Sim) list(k *kind) []object {
	s.advance(func(t *transition) bool {
		if t.kind == k && visible(t.resource) {
			t.polls--
		}
		return t.polls < 0
	})
	return sorted(s.all(k, visible), k.id)
}

func (s *Sim) withinQuota(k *kind) {
	if len(s.all(k, alive)) >= k.limit {
		panic(refuse(k.overLimit, "The maximum number of resources of type %s has been reached.", k.name))
	}
}

// transition is the end of a pending state. It comes after some polls, or in time if nobody looks.
type transition struct {
	kind     *kind
	resource object
	polls    int
	due      time.Time
	finish   func()
}

// later schedules the next state of a resource, in place of any other.
func (s *Sim) later(k *kind, o object, finish func()) *transition {
	s.transitions = slices.DeleteFunc(s.transitions, func(t *transition) bool {
		return t.kind == k && t.resource[k.id] == o[k.id]
	})
	due := time.Now().Add(s.options.Lag + time.Duration(s.options.Polls)*time.Second)
	next := &transition{k, o, s.options.Polls, due, finish}
	s.transitions = append(s.transitions, next)
	return next
}

// catchUp ends the pending states whose time is up.
func (s *Sim) catchUp() {
	s.advance(func(t *transition) bool { return !time.Now().Before(t.due) })
}

func (s *Sim) advance(ripe func(*transition) bool) {
	waiting := s.transitions
	s.transitions = nil
	for _, t := range waiting {
		if ripe(t) {
			t.finish()
		} else {
			s.transitions = append(s.transitions, t)
		}
	}
}

// once makes a creation idempotent: a repeated ClientToken gets what the first request made, in its present state.
func (s *Sim) once(action string, in object, create func() object) object {
	token := in.str("ClientToken")
	if token == "" {
		return create()
	}
	if !matches(`[ -~]{1,64}`, token) {
		panic(invalid("InvalidParameterValue", "A client token has at most 64 ASCII characters"))
	}
	earlier, ok := s.tokens[action+token]
	if !ok {
		earlier = [2]object{in, create()}
		s.tokens[action+token] = earlier
	}
	if !reflect.DeepEqual(earlier[0], in) {
		panic(refuse("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s)."))
	}
	return earlier[1]
}

func now() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }
