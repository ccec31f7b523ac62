package digitaloceansim

import (
	"net/http"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
)

const keyListsPerMinute = 10

type sshKey struct {
	byNumber
	PublicKey   string `json:"public_key"`
	Fingerprint string `json:"fingerprint"`
}

func (c *Cloud) routeKeys() {
	c.keys.serve(c, "/v2/account/keys", "ssh_key", func(*http.Request) (func(*sshKey) bool, error) {
		c.keyLists = slices.DeleteFunc(c.keyLists, func(at time.Time) bool { return time.Since(at) >= time.Minute || !c.conditions.LimitKeyLists })
		if len(c.keyLists) == keyListsPerMinute {
			return nil, &apiError{status: http.StatusTooManyRequests, retryAfter: time.Minute - time.Since(c.keyLists[0]), ID: "too_many_requests", Message: "API Rate limit exceeded."}
		}
		c.keyLists = append(c.keyLists, time.Now())
		return func(*sshKey) bool { return true }, nil
	})
	c.route("POST /v2/account/keys", with(func(_ *http.Request, in struct {
		Name      string `json:"name"`
		PublicKey string `json:"public_key"`
	}) (reply, error) {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(in.PublicKey))
		if err != nil {
			return reply{}, invalid("Key invalid, key should be of the format `type key [comment]`")
		}
		fingerprint := ssh.FingerprintLegacyMD5(key)
		if c.keys.has(func(k *sshKey) bool { return k.Fingerprint == fingerprint }) {
			return reply{}, invalid("SSH Key is already in use on your account")
		}
		return c.keys.add(http.StatusCreated, &sshKey{byNumber{c.newNumber(), in.Name}, in.PublicKey, fingerprint}), nil
	}))
	c.route("DELETE /v2/account/keys/{id}", c.keys.removeAtOnce())
}
