package oci

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/slipway/slipway/host/internal/outside"
)

// credential is called only once a host has asked for a login or a token.
func (c *Client) credential(ctx context.Context, host string) (auth.Credential, error) {
	settings := c.Registries[host]
	if host == "registry-1.docker.io" && settings.Login == nil {
		settings = c.Registries["docker.io"]
	}
	if settings.Login != nil {
		user, password, err := settings.Login()
		return auth.Credential{Username: user, Password: password}, err
	}
	for _, file := range loginFiles(c.Outside()) {
		var saved auth.Credential
		store, err := credentials.NewStore(file, credentials.StoreOptions{})
		if err == nil {
			saved, err = credentials.Credential(store)(ctx, host)
		}
		if err != nil {
			// The library's error can quote the login.
			return auth.EmptyCredential, fmt.Errorf("the login for %s cannot be read from %s, or from the credential helper that it names; mend that file, or log in again", host, file)
		}
		if saved != auth.EmptyCredential {
			return saved, nil
		}
	}
	return auth.EmptyCredential, nil
}

// loginFiles are where helm and docker keep their logins, in the order that helm reads them. A tenant has none.
func loginFiles(w outside.World) []string {
	if !w.IsComputer() {
		return nil
	}
	home := w.Home() // without one, only the variables lead to a file
	config := filepath.Join(home, ".config")
	if runtime.GOOS == "darwin" {
		config = filepath.Join(home, "Library", "Preferences")
	}
	helm := cmp.Or(w.Getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(w.Getenv("XDG_CONFIG_HOME"), config), "helm"))
	return []string{
		cmp.Or(w.Getenv("HELM_REGISTRY_CONFIG"), filepath.Join(helm, "registry", "config.json")),
		filepath.Join(cmp.Or(w.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json"),
	}
}
