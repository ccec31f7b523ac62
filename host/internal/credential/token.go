package credential

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const maxToken = 16 << 10

// staticToken is [abi.SchemeBearer] or [abi.SchemeHeader].
type staticToken struct {
	privateCA
	declared abi.Credential
	token    func() (string, error)
}

func newToken(declared abi.Credential, options Options) Credential {
	if declared.Scheme == abi.SchemeBearer {
		declared.Header, declared.Prefix = "Authorization", "Bearer "
	}
	return &staticToken{privateCA{options.World, options.CAFile, declared.CAKey}, declared, sync.OnceValues(func() (string, error) {
		text, source, err := findSecret(options.World, declared, options.File, "token")
		if err != nil {
			return "", err
		}
		token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
		switch {
		case token == "":
			return "", fatal(cmp.Or(declared.Help, "put the token there"), "%s holds no token", source)
		case len(text) > maxToken, strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }):
			return "", fatal("put the token there alone, on one line and without quotes", "what %s holds is not a token", source)
		}
		options.Found(token)
		return token, nil
	})}
}

// findSecret looks wherever a declaration says. what names the secret in errors.
func findSecret(w outside.World, declared abi.Credential, path, what string) (text, source string, err error) {
	if path != "" {
		content, err := w.ReadStart(path, maxToken+1)
		if err != nil {
			return "", "", unreadable(err, "the "+what, "correct cloud."+declared.FileKey)
		}
		return string(content), path, nil
	}
	var tried []string
	if declared.FileKey != "" {
		tried = append(tried, "cloud."+declared.FileKey+" in the cluster file")
	}
	for _, name := range declared.Env {
		if text := w.Setting(name); text != "" {
			return text, name, nil
		}
		tried = append(tried, "the variable "+name)
	}
	if !w.IsComputer() {
		return "", "", fatal("add it to the cluster's Secret, whose keys are its variables", "no %s was found (tried %s)", what, strings.Join(tried, " and "))
	}
	if declared.Tool != "" {
		text, source, err := findInTool(declared.Tool)
		if text != "" || err != nil {
			return text, source, err
		}
		tried = append(tried, source)
	}
	return "", "", fatal(cmp.Or(declared.Help, "set one"), "no %s was found (tried %s)", what, strings.Join(tried, " and "))
}

func (t *staticToken) Find(context.Context) error {
	_, err := t.token()
	return err
}

func (t *staticToken) Authorize(_ context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	token, err := t.token()
	if err == nil {
		req.Header.Set(t.declared.Header, t.declared.Prefix+token)
	}
	return "", err
}

func (t *staticToken) Part(_ context.Context, part abi.SecretPart) (string, error) {
	if part != abi.PartToken {
		return "", noSuchPart(t.declared, part)
	}
	return t.token()
}
