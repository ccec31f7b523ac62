package credential

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway/slipway/abi"
)

// messageStarts bind a signature to the request that was checked. A template that could start
// in any other way could spell out a request that the rules refuse, and have that signed.
var messageStarts = []string{
	"{method} {path}\n", "{method} {target}\n", "{method}\n{path}\n", "{method}\n{target}\n", "{method}\n{host}\n{path}\n",
	"(request-target): {method_lower} {target}\n", "date: {date}\n(request-target): {method_lower} {target}\n",
}

var parameterName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func checkSignatures(declared abi.Credential) error {
	switch {
	case len(declared.Signatures) == 0:
		return errors.New("it needs signatures")
	case !slices.Contains([]string{"", "command", "Action"}, declared.ActionField):
		return errors.New(`its action_field can only be "command" or "Action"`)
	}
	for i, way := range declared.Signatures {
		if (way.Algorithm == abi.RSASHA256) != (declared.Signatures[0].Algorithm == abi.RSASHA256) {
			return errors.New("its one secret cannot serve both HMAC and RSA")
		}
		if err := checkSignature(way, declared.ActionField); err != nil {
			return fmt.Errorf("signature %d: %w", i+1, err)
		}
	}
	return nil
}

func checkSignature(way abi.Signature, actionField string) error {
	switch ofForm := actionField != ""; {
	case hashes[way.Algorithm] == 0:
		return fmt.Errorf("this Slipway has no algorithm %.63q", way.Algorithm)
	case ofForm && way.Message != "{form}" && way.Message != "{form_lower}":
		return errors.New(`with an action_field its message must be "{form}" or "{form_lower}"`)
	case !ofForm && !slices.ContainsFunc(messageStarts, func(start string) bool { return strings.HasPrefix(way.Message+"\n", start) }):
		return fmt.Errorf("its message must start with one of %q", messageStarts)
	case !ofForm && len(way.Query) > 0:
		return errors.New("its query needs an action_field")
	case strings.Contains(way.Message, signatureMark):
		return errors.New("its message cannot hold its signature")
	}
	if err := checkTemplate(way.Message); err != nil {
		return err
	}
	for name := range way.Query {
		if !parameterName.MatchString(name) || strings.EqualFold(name, actionField) {
			return fmt.Errorf("it cannot set the parameter %.63q", name)
		}
	}
	carriers := 0
	for _, added := range []map[string]string{way.Header, way.Query} {
		for name, template := range added {
			if err := checkTemplate(template); err != nil {
				return err
			}
			if !httpguts.ValidHeaderFieldValue(template) || strings.Contains(template, "{header:") || strings.Contains(template, "{form") ||
				strings.ContainsAny(templateValue.ReplaceAllString(template, ""), "{}") {
				return fmt.Errorf("the template of %.63q can hold no line break, lone brace, header or form", name)
			}
			if !strings.Contains(template, signatureMark) {
				continue
			}
			// A cloud might keep any other, as a resource's name say, and show it later.
			if carriers++; !strings.EqualFold(name, "authorization") && !strings.Contains(strings.ToLower(name), "signature") {
				return fmt.Errorf(`the signature cannot go in %.63q, but only in Authorization or under a name with "signature" in it`, name)
			}
		}
	}
	if carriers != 1 {
		return errors.New("one header or parameter must hold " + signatureMark)
	}
	return nil
}

func checkTemplate(template string) error {
	for _, name := range templateValue.FindAllString(template, -1) {
		if templateValues[name] == nil && !headerValue.MatchString(name) {
			return fmt.Errorf("there is no value %.63q", name)
		}
	}
	return nil
}
