package spec

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const required = "this key is required"

// value is one key of the file. Its readers report what is wrong with it, and
// return a zero value or false both then and when it is absent.
type value struct {
	r   *reader
	key string
	// data is what the parser made, or nil if the key is absent.
	data any
}

func (v value) fail(message, mend string) { v.r.add(v.key, message, mend) }

func (v value) member(name string, data any) value { return value{v.r, child(v.key, name), data} }

func (v value) require(mend string) value {
	if v.data == nil {
		v.fail(required, mend)
	}
	return v
}

// mistyped reports a value that is present, but is not of the wanted type.
func (v value) mistyped(want, mend string) {
	got := "a date"
	switch d := v.data.(type) {
	case nil:
		return
	case string:
		got = "the string " + quote(d)
	case int64, float64:
		got = "the number " + v.literal()
	case bool:
		got = v.literal()
	case []any:
		got = "a list"
	case []map[string]any:
		got = "a list of tables ([[...]])"
	case map[string]any:
		got = "a table"
	}
	v.fail(fmt.Sprintf("must be %s, not %s", want, got), mend)
}

func (v value) literal() string { return v.r.places[v.key].literal }

// anyString allows the empty string.
func (v value) anyString() (string, bool) {
	s, ok := v.data.(string)
	switch {
	case ok:
		return s, !v.r.isFaulty(v.key)
	case v.literal() != "":
		v.mistyped("a string", "quote it: "+quote(v.literal()))
	default:
		v.mistyped("a string", "write one value, in quotes")
	}
	return "", false
}

func (v value) string() string {
	s, ok := v.anyString()
	if ok && strings.TrimSpace(s) == "" {
		v.fail("is empty", "give a value, or remove it")
		return ""
	}
	return s
}

func (v value) int() (int64, bool) {
	n, ok := v.data.(int64)
	if !ok {
		mend := "write digits only, without quotes"
		if s, ok := v.data.(string); ok && s != "" && len(s) < 19 && strings.Trim(s, "0123456789") == "" {
			mend = "write " + cmp.Or(strings.TrimLeft(s, "0"), "0") + ", without quotes"
		}
		v.mistyped("a whole number", mend)
	}
	return n, ok
}

func (v value) intBetween(least, most int) (int, bool) {
	n, ok := v.int()
	if ok && (n < int64(least) || n > int64(most)) {
		v.fail(strconv.FormatInt(n, 10)+" is out of range", fmt.Sprintf("use a number from %d to the limit of %d", least, most))
		return 0, false
	}
	return int(n), ok
}

func (v value) bool() (b, ok bool) {
	if b, ok = v.data.(bool); !ok {
		v.mistyped("true or false", "write one of the two, without quotes")
	}
	return b, ok
}

// choice reads one of a few words, in any letter case.
func (v value) choice(words []string) string {
	s := v.string()
	if s == "" || slices.Contains(words, s) {
		return s
	}
	if i := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, s) }); i >= 0 {
		return words[i]
	}
	v.fail("unknown value "+quote(s), chooseFrom(s, words))
	return ""
}

func chooseFrom(word string, words []string) string {
	if near := Suggest(word, words); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use " + list("%q", words)
}

// items reads a list of strings. A lone string is a list of one.
func (v value) items() []value {
	switch d := v.data.(type) {
	case string:
		return []value{v}
	case []any:
		items := make([]value, len(d))
		for i := range d {
			items[i] = value{v.r, element(v.key, i), d[i]}
		}
		return items
	}
	v.mistyped("a list of strings", `write ["...", "..."]`)
	return nil
}

// distinct reads a list's items with read, and refuses repeats.
func (v value) distinct(read func(value) string) []string {
	var out []string
	seen := map[string]bool{"": true}
	for _, item := range v.items() {
		if s := read(item); !seen[s] {
			seen[s] = true
			out = append(out, s)
		} else if s != "" {
			item.fail(quote(s)+" is listed twice", "remove one")
		}
	}
	return out
}

func (v value) members() map[string]any {
	m, ok := v.data.(map[string]any)
	if !ok {
		v.mistyped("a table", "write ["+v.key+"] on a line of its own, with its keys below")
	}
	return m
}

// entries reads, in order of name, a table whose keys the user chooses.
func (v value) entries() iter.Seq2[string, value] {
	m := v.members()
	return func(yield func(string, value) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if !yield(name, v.member(name, m[name])) {
				return
			}
		}
	}
}

// mapOf reads a table of plain values, leaving out those that read faults.
func mapOf[T any](v value, read func(name string, entry value) T) map[string]T {
	var out map[string]T
	for name, entry := range v.entries() {
		if name == "" {
			entry.fail("the key is empty", "give it a name")
		} else if m, ok := entry.data.(map[string]any); ok && len(m) > 0 {
			whole := name + "." + slices.Min(slices.Collect(maps.Keys(m)))
			entry.mistyped("a string", "a key with a dot needs quotes, as in "+quote(whole))
		}
		if got := read(name, entry); !v.r.isFaulty(entry.key) {
			if out == nil {
				out = map[string]T{}
			}
			out[name] = got
		}
	}
	return out
}

func (v value) stringMap() map[string]string {
	return mapOf(v, func(_ string, entry value) string {
		s, _ := entry.anyString()
		return s
	})
}

// path reads a path and makes it absolute. A tenant's is a key of its Secret.
func (v value) path() string {
	s := v.string()
	if s == "" {
		return ""
	}
	if v.r.tenant != nil {
		return v.secretKey(s)
	}
	if strings.Contains(s, "://") {
		v.fail("is a URL", "give a path on this machine")
		return ""
	}
	path, err := resolve(v.r.dir, s)
	if err != nil {
		v.fail(err.Error(), "write the whole path")
	}
	return path
}

// url reads a base URL. It is never shown, since it may hold a password.
func (v value) url() string {
	s := v.string()
	if s == "" {
		return ""
	}
	u, err := url.Parse(s)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.TrimSpace(s) != s:
		v.fail("is not an http or https URL", `write it like "https://example.com/path"`)
	case u.User != nil:
		v.fail("holds a user name or password", "remove it, since credentials do not belong in this file")
	case strings.ContainsAny(s, "?#"):
		v.fail("has a query or a fragment, so no path can be added to it", "end it before the ? or #")
	default:
		return strings.TrimRight(u.String(), "/")
	}
	return ""
}
