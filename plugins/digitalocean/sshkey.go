package main

import (
	"errors"

	"github.com/slipway/slipway/sdk"
)

var keys = collection[head]{"/v2/account/keys", "ssh_key"}

var errNoAccess = errors.New("the host sent no SSH keys")

var ownKeys = named[head, nothing]{from: keys, suffixes: []string{""}}

// The key is in the user data too. But a droplet made with no registered key gets
// a root password that is mailed out, and that must be changed at the first login.
var sshKey = sdk.Kind[nothing, outputs]{
	Name:    "ssh_key",
	Observe: ownKeys.observe,
	Create: func(w sdk.Write[nothing, outputs]) (result, error) {
		if w.Access == nil || len(w.Access.AuthorizedKeys) == 0 {
			return result{}, errNoAccess
		}
		return ownKeys.create(w, object{"public_key": w.Access.AuthorizedKeys[0]})
	},
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) { return "", keys.remove(w.Actual.ID) },
}
