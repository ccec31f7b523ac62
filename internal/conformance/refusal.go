package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Ceilings on requests.
const (
	// perMachine covers a machine's writes, its polls and its share of the rest.
	perMachine = 6
	// perPlan holds for a hundred machines as for ten, but for a few more pages.
	perPlan, morePages = 35, 6
	// perSpell bounds the requests refused in one spell of throttling: a first
	// try and three more from each of the 16 calls that the host makes at once.
	perSpell = 64
	spell    = 3 * time.Second
)

func hundredMachines(s *session, r Reporter) {
	s.try(r, Options{}, func(t *trial) {
		within := func(ceiling int, o outcome) int {
			t.Logf("%s: %d requests, of at most %d", o.args[0], len(o.exchanges), ceiling)
			if len(o.exchanges) > ceiling {
				t.Errorf("too many requests: %s", o)
			}
			return len(o.exchanges)
		}
		perMachine := cmp.Or(s.Provider.RequestsPerMachine, perMachine)
		c := t.cluster("prod", Default)
		before := t.inventory()
		c.resize(3, 7).apply()
		few := within(perPlan, c.requireEmptyPlan("with 10 machines"))
		within(100*perMachine, c.resize(3, 97).apply())
		within(few+morePages, c.requireEmptyPlan("with 100 machines"))
		c.readBack("with 100 machines")
		within(100*perMachine, c.destroy(before))
	})
}

// throttling refuses every request for a spell, from a command's first read, its
// first write and its first machine on.
func throttling(s *session, r Reporter) {
	s.try(r, Options{}, func(t *trial) {
		c := t.cluster("prod", Default).resize(1, 8)
		before := t.inventory()
		anything, write := func(exchange) bool { return true }, func(e exchange) bool { return e.write }
		through := func(args []string, starts ...func(exchange) bool) {
			var end time.Time
			var refused []int
			o := c.run(faults{
				before: func(e exchange) fault {
					if next := len(refused); time.Now().After(end) {
						if next == len(starts) || !starts[next](e) {
							return pass
						}
						end, refused = time.Now().Add(spell), append(refused, 0)
					}
					refused[len(refused)-1]++
					return throttle
				},
			}, args...)
			t.Logf("%s: refused %v requests, of at most %d a spell", args[0], refused, perSpell)
			if o.status != 0 || len(refused) != len(starts) || slices.Max(refused) > perSpell {
				t.Fatalf("%d spells of throttling were not waited out calmly: %s", len(starts), o)
			}
		}
		through(applying(), anything, write, makesMachine)
		c.ID = c.state().Cluster.ID
		c.requireWhole("after throttling")
		through(destroying(), anything, write)
		t.requireOnly("after destroy", before)
	})
}

func quota(s *session, r Reporter) {
	const room, over = 2, 3
	s.try(r, Options{}, func(t *trial) {
		c := t.cluster("prod", Default).resize(1, room+over-1)
		before := t.inventory()
		message, refusals := t.cloud.SetQuota(room), 0
		o := c.run(faults{after: func(e exchange) fault {
			if e.write && bytes.Contains(e.reply, []byte(message)) {
				if refusals++; refusals > over {
					return kill
				}
			}
			return pass
		}}, applying()...)
		switch {
		case o.killed:
			t.Fatalf("a machine that the quota refused was asked for again: %s", o)
		case message == "" || o.status != 1 || !strings.Contains(o.stderr, message):
			t.Fatalf("want a failure with the cloud's message %q, but %s", message, o)
		case !o.mends(message):
			t.Errorf("the error does not say what to do next: %s", o)
		}
		made := t.inventory()
		t.cloud.SetQuota(0)
		c.apply()
		t.requireExist("after the quota was lifted", made)
		c.requireWhole("after the quota was lifted")
		c.destroy(before)
	})
}

func unknownType(s *session, r Reporter) {
	const unknown = "no-such-type"
	s.try(r, Options{}, func(t *trial) {
		c := t.cluster("prod", Default).set(table{"workers": table{"general": table{"type": unknown}}})
		if o := c.refused(); !o.mends(unknown) {
			t.Errorf("the error does not name the type and say what to do next: %s", o)
		}
	})
}

func badCredentials(s *session, r Reporter) {
	names := slices.Sorted(maps.Keys(s.Provider.Credentials))
	if len(names) == 0 {
		r.Fatalf("the provider has no credentials; give them, or declare the scenario inapplicable")
	}
	s.cases(r, Options{}, map[string]func(*trial){
		"missing": func(t *trial) {
			c := t.cluster("prod", Default)
			c.credentials = nil
			o := c.refused()
			if len(o.exchanges) > 0 || !slices.ContainsFunc(names, func(name string) bool { return hasWord(o.stderr, name) }) || !o.mends("") {
				t.Errorf("want no request, and an error that names one of %q and says what to do next, but %s", names, o)
			}
		},
		"wrong": func(t *trial) {
			c := t.cluster("prod", Default)
			c.credentials = map[string]string{}
			for name, value := range s.Provider.Credentials {
				c.credentials[name] = mistype(value)
			}
			o := c.refused()
			if messages := o.refusals(); !slices.ContainsFunc(messages, o.mends) {
				t.Errorf("want one of the cloud's messages %q, and then what to do next, but %s", messages, o)
			}
			if leaked := leaks([]byte(o.output()), c.credentials); len(leaked) > 0 {
				t.Errorf("the error shows %q", leaked)
			}
		},
	})
}

// refused requires that apply fails before it writes, and does not keep asking.
func (c *cluster) refused() outcome {
	requests := 0
	o := c.run(faults{after: func(e exchange) fault {
		if requests++; e.write || requests > 2*perPlan {
			return kill
		}
		return pass
	}}, applying()...)
	if o.killed || o.status != 1 {
		c.t.Fatalf("want a quick failure before any write, but %s", o)
	}
	return o
}

// mends reports whether a line of the error has cause and, after it, what to do.
// Slipway's errors join the two with a semicolon.
func (o outcome) mends(cause string) bool {
	return regexp.MustCompile(regexp.QuoteMeta(cause) + `.*; \S+ \S+`).MatchString(o.stderr)
}

// phrase is three words or more, as a message in JSON or XML begins.
var phrase = regexp.MustCompile(`[A-Za-z]+( [A-Za-z]+){2,}`)

// refusals returns the opening words of each reply that refused a request.
func (o outcome) refusals() (messages []string) {
	for _, e := range o.exchanges {
		var terse struct{ Message string }
		_ = json.Unmarshal(e.reply, &terse) // Kubernetes says one word
		if message := cmp.Or(string(phrase.Find(e.reply)), terse.Message); message != "" && e.status >= http.StatusBadRequest {
			messages = append(messages, message)
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}

// mistype changes a value's last letter or digit, and keeps its shape.
func mistype(value string) string {
	i := strings.LastIndexFunc(value, func(r rune) bool { return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) })
	if i < 0 {
		return value + "2"
	}
	other := "2"
	if value[i] == '2' {
		other = "3"
	}
	return value[:i] + other + value[i+1:]
}
