package credential

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// account is a user and a password, or a client's ID and secret.
type account struct {
	privateCA
	declared abi.Credential
	find     func() (userPassword, error)
}

type userPassword struct{ user, password string }

// basic is how the two travel in an Authorization header.
func (u userPassword) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(u.user + ":" + u.password))
}

func findUser(w outside.World, declared abi.Credential) (string, error) {
	user, _, err := findSecret(w, abi.Credential{Env: declared.UserEnv, Help: declared.Help}, "", "user")
	return strings.TrimSpace(user), err
}

func newAccount(declared abi.Credential, options Options) account {
	return account{privateCA{options.World, options.CAFile, declared.CAKey}, declared, sync.OnceValues(func() (found userPassword, err error) {
		user, err := findUser(options.World, declared)
		if err != nil {
			return found, err
		}
		text, source, err := findSecret(options.World, declared, options.File, "password")
		if err != nil {
			return found, err
		}
		// A password may start or end with a space.
		found = userPassword{user, strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")}
		if found.password == "" || len(text) > maxToken || strings.ContainsFunc(found.password, unicode.IsControl) {
			return userPassword{}, fatal("put the password there alone, on one line", "what %s holds is not a password", source)
		}
		options.Found(found.password, found.basic())
		return found, nil
	})}
}

func (a account) Part(_ context.Context, part abi.SecretPart) (string, error) {
	if part != abi.PartUserID && part != abi.PartPassword {
		return "", noSuchPart(a.declared, part)
	}
	found, err := a.find()
	if part == abi.PartUserID {
		return found.user, err
	}
	return found.password, err
}

// basic is [abi.SchemeBasic].
type basic struct{ account }

func newBasic(declared abi.Credential, options Options) Credential {
	return basic{newAccount(declared, options)}
}

func (b basic) Find(context.Context) error {
	found, err := b.find()
	if strings.Contains(found.user, ":") {
		return fatal("correct "+strings.Join(b.declared.UserEnv, " or "), "the user %q has a colon, which basic authentication cannot send", found.user)
	}
	return err
}

func (b basic) Authorize(_ context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	found, err := b.find()
	if err == nil {
		req.SetBasicAuth(found.user, found.password)
	}
	return "", err
}

// oauthClient is [abi.SchemeOAuth2].
type oauthClient struct {
	account
	*accessTokens
}

func newOAuthClient(declared abi.Credential, options Options) Credential {
	client := newAccount(declared, options)
	return oauthClient{client, &accessTokens{found: options.Found, grant: sync.OnceValues(func() (grant, error) {
		found, err := client.find()
		if err != nil {
			return grant{}, err
		}
		route, err := client.Route(context.Background(), nil)
		if err != nil {
			return grant{}, err
		}
		config := clientcredentials.Config{ClientID: found.user, ClientSecret: found.password, TokenURL: options.LoginURL(), Scopes: declared.Scopes}
		return grant{
			name: "at " + config.TokenURL, mend: cmp.Or(declared.Help, "check the client's ID and secret"),
			client: options.Client(route.TLS), token: config.Token,
		}, nil
	})}}
}
