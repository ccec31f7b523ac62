package capability

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

const formType = "application/x-www-form-urlencoded"

// formAPI is an API whose every request is a form that names an action.
type formAPI struct {
	// field holds the action, and key is what a field's name may be.
	field string
	key   *regexp.Regexp
	// reserved are the fields, in lower case, that a plugin may not send.
	reserved []string
}

// readRequest returns a request's form, by its keys in lower case. Whatever the cloud, or an
// emulator, might read otherwise than the host does is refused.
func (f formAPI) readRequest(r *request) (map[string]string, error) {
	path, err := r.endpoint.below(r.url)
	if err != nil {
		return nil, err
	}
	if r.method != http.MethodPost || !slices.Equal(path, []string{""}) || r.url.RawQuery != "" || r.url.ForceQuery {
		return nil, errors.New(`it must be a POST to "/", with no query`)
	}
	if err := onlyHeaders(r); err != nil {
		return nil, err
	}
	given := strings.ReplaceAll(strings.ToLower(r.header.Get("Content-Type")), " ", "")
	if given = strings.TrimSuffix(given, ";charset=utf-8"); given != "" && given != formType {
		return nil, fmt.Errorf("its content type must be %s", formType)
	}
	r.header.Set("Content-Type", formType+"; charset=utf-8")
	return f.read(string(r.body))
}

func (f formAPI) read(body string) (map[string]string, error) {
	values, err := url.ParseQuery(body)
	if err != nil || strings.ContainsFunc(body, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("its body is not a well-formed form")
	}
	form := make(map[string]string, len(values))
	for key, list := range values {
		lower := strings.ToLower(key)
		if _, twice := form[lower]; twice || len(list) > 1 {
			return nil, fmt.Errorf("its form has the key %.63q twice", key)
		}
		if !f.key.MatchString(key) || slices.Contains(f.reserved, lower) {
			return nil, fmt.Errorf("its form may not have the key %.63q", key)
		}
		form[lower] = list[0]
	}
	if !values.Has(f.field) {
		return nil, errors.New("its form has no " + f.field)
	}
	return form, nil
}

// signedFormKey keeps out "=" and "&", which would forge a field in what is signed.
var signedFormKey = regexp.MustCompile(`^[A-Za-z][\w.\[\]-]*$`)

// signedForm is nil unless the credential has an [abi.Credential.ActionField].
func signedForm(sent abi.Credential) *formAPI {
	if sent.ActionField == "" {
		return nil
	}
	api := &formAPI{field: sent.ActionField, key: signedFormKey}
	for _, way := range sent.Signatures {
		for name := range way.Query {
			api.reserved = append(api.reserved, strings.ToLower(name))
		}
	}
	return api
}

func checkSignedFormRule(rule abi.Rule) error {
	if len(rule.Actions) == 0 || len(rule.Methods) > 0 || rule.Path != "" {
		return errors.New("it needs actions, and can have no methods or path")
	}
	return nil
}

// allowSignedForm knows nothing of the cloud, so which actions are reads is the plugin's claim.
func (e *endpoint) allowSignedForm(r *request, level access) error {
	form, err := e.form.readRequest(r)
	if err != nil {
		return err
	}
	action := form[strings.ToLower(e.form.field)]
	i := slices.IndexFunc(e.rules, func(rule rule) bool { return slices.Contains(rule.Actions, action) })
	if i < 0 {
		return errNoRule
	}
	r.url = e.base // with no final slash, as the cloud's documentation has it
	return e.useAction(r, action, e.rules[i].Read, level)
}
