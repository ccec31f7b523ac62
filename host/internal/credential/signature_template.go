package credential

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	signatureMark = "{signature}"
	// signatureLife allows for a clock that is somewhat behind the cloud's.
	signatureLife = 10 * time.Minute
)

// signedRequest is what a signature's templates are filled from.
type signedRequest struct {
	req           *http.Request
	body          []byte
	id, signature string
	now           time.Time
	// added are the parameters that the host has put beside a form.
	added url.Values
}

var (
	templateValue = regexp.MustCompile(`\{[^{}]*\}`)
	optionalPart  = regexp.MustCompile(`\[[^\[\]]*\]`)
	headerValue   = regexp.MustCompile(`^\{header:([a-z0-9-]+)\}$`)
)

var templateValues = map[string]func(*signedRequest) string{
	"{id}":              func(r *signedRequest) string { return r.id },
	signatureMark:       func(r *signedRequest) string { return r.signature },
	"{method}":          func(r *signedRequest) string { return r.req.Method },
	"{method_lower}":    func(r *signedRequest) string { return strings.ToLower(r.req.Method) },
	"{host}":            func(r *signedRequest) string { return r.req.URL.Host },
	"{path}":            func(r *signedRequest) string { return r.req.URL.EscapedPath() },
	"{target}":          func(r *signedRequest) string { return r.req.URL.RequestURI() },
	"{query}":           func(r *signedRequest) string { return r.req.URL.RawQuery },
	"{query_names}":     func(r *signedRequest) string { names, _ := r.singleParameters(); return strings.Join(names, ";") },
	"{query_values}":    func(r *signedRequest) string { _, values := r.singleParameters(); return strings.Join(values, "") },
	"{form}":            (*signedRequest).form,
	"{form_lower}":      func(r *signedRequest) string { return strings.ToLower(r.form()) },
	"{body}":            func(r *signedRequest) string { return string(r.body) },
	"{body_length}":     func(r *signedRequest) string { return strconv.Itoa(len(r.body)) },
	"{body_sha256}":     func(r *signedRequest) string { return base64.StdEncoding.EncodeToString(r.bodySum()) },
	"{body_sha256_hex}": func(r *signedRequest) string { return hex.EncodeToString(r.bodySum()) },
	"{date}":            func(r *signedRequest) string { return r.now.Format(http.TimeFormat) },
	"{time}":            func(r *signedRequest) string { return strconv.FormatInt(r.now.Unix(), 10) },
	"{time_rfc3339}":    func(r *signedRequest) string { return r.now.Format(time.RFC3339) },
	"{expires}":         func(r *signedRequest) string { return strconv.FormatInt(r.now.Add(signatureLife).Unix(), 10) },
	"{expires_rfc3339}": func(r *signedRequest) string { return r.now.Add(signatureLife).Format(time.RFC3339) },
}

// fill goes over a template once, so that no value is read as a template in turn.
func (r *signedRequest) fill(template string) string {
	return templateValue.ReplaceAllStringFunc(template, func(name string) string {
		if header := headerValue.FindStringSubmatch(name); header != nil {
			return r.req.Header.Get(header[1])
		}
		return templateValues[name](r)
	})
}

func (r *signedRequest) fillOptional(template string) string {
	return r.fill(optionalPart.ReplaceAllStringFunc(template, func(part string) string {
		if slices.ContainsFunc(templateValue.FindAllString(part, -1), func(name string) bool { return r.fill(name) == "" }) {
			return ""
		}
		return part[1 : len(part)-1]
	}))
}

func (r *signedRequest) bodySum() []byte {
	sum := sha256.Sum256(r.body)
	return sum[:]
}

// singleParameters are those that the query has once, in the order of their names.
func (r *signedRequest) singleParameters() (names, values []string) {
	query := r.req.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if len(query[name]) == 1 {
			names, values = append(names, name), append(values, query.Get(name))
		}
	}
	return names, values
}

// javaEscapes turns Go's escaping of a value into that of CloudStack's server.
var javaEscapes = strings.NewReplacer("+", "%20", "%2A", "*", "~", "%7E")

func (r *signedRequest) form() string {
	form, _ := url.ParseQuery(string(r.body)) // the request has been checked
	maps.Copy(form, r.added)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(form)) {
		pairs = append(pairs, name+"="+javaEscapes.Replace(url.QueryEscape(form.Get(name))))
	}
	return strings.Join(pairs, "&")
}
