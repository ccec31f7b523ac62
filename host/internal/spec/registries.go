package spec

import (
	"net/url"
	"strings"
)

// Registry says how images and charts are pulled from one registry.
type Registry struct {
	// Mirrors are tried in order, before the registry itself. Each is
	// "http(s)://host[:port][/prefix]", and has the registry's repositories under the prefix.
	Mirrors   []string
	PlainHTTP bool
	Login     Login
}

// Login is a user's name and password. The zero value is that there is none.
type Login struct {
	User, Password Secret
}

const dockerHub = "docker.io"

func readRegistries(v value) map[string]Registry {
	var all map[string]Registry
	for name, entry := range v.entries() {
		members, _ := entry.data.(map[string]any)
		if mend := misnamedRegistry(name, members); mend != "" {
			entry.fail("is not a registry as an image's name has it", mend)
			continue
		}
		t := entry.table()
		r := Registry{Mirrors: t.get("mirrors").distinct(value.mirror), Login: readLogin(t)}
		r.PlainHTTP, _ = t.get("plain_http").bool()
		if r.PlainHTTP && name == dockerHub {
			t.get("plain_http").fail("Docker Hub is reached only over https", `remove it; a mirror may start with "http://"`)
		}
		if all == nil {
			all = map[string]Registry{}
		}
		all[name] = r
	}
	return all
}

// misnamedRegistry returns the mend for a name that containerd would never look up.
func misnamedRegistry(name string, members map[string]any) string {
	for rest, member := range members {
		if _, nested := member.(map[string]any); nested && rest != "user" && rest != "password" {
			return `a name with a dot needs quotes, as in [registries."docker.io"]`
		}
	}
	switch {
	case name == "index.docker.io" || name == "registry-1.docker.io":
		return `write "docker.io"`
	case !registryName.MatchString(name) || strings.Contains(name, "/") || name != strings.ToLower(name):
		return `write host[:port] in lower case, with no scheme and no path, as in [registries."registry.example.com:5000"]`
	}
	return ""
}

func (v value) mirror() string {
	u, err := url.Parse(v.url())
	if err != nil || u.Host == "" {
		return ""
	}
	// The API's root is implied, and other tools want it written out.
	prefix := strings.TrimSuffix(strings.TrimPrefix(u.Path+"/", "/v2/"), "/")
	name := strings.TrimSuffix(strings.ToLower(u.Host)+"/"+strings.Trim(prefix, "/"), "/")
	if !registryName.MatchString(name) {
		v.fail("is not the address of a registry", `write it like "https://mirror.example.com", or "https://mirror.example.com/project"`)
		return ""
	}
	return u.Scheme + "://" + name
}

func readLogin(t *table) Login {
	user, password := t.get("user"), t.get("password")
	if user.data == nil && password.data == nil {
		return Login{}
	}
	user.require("add the name that goes with the password")
	password.require(`add one, as in password = { from_env = "NAME" }`)
	for _, v := range []value{user, password} {
		if v.data == "" {
			v.fail("is empty", "give a value, or remove the login")
		}
	}
	login := Login{user.secret(), password.secret()}
	if strings.Contains(login.User.Text, ":") {
		user.fail(colonInUser, "give the password in a key of its own")
	}
	return login
}

const colonInUser = `has a ":", which ends a user's name in HTTP`

// RevealLogin is [Cluster.Reveal] for both parts of a login.
func (c *Cluster) RevealLogin(login Login) (user, password string, err error) {
	if user, err = c.Reveal(login.User); err != nil {
		return "", "", err
	}
	if strings.Contains(user, ":") {
		return "", "", Problems{c.Problem(login.User.Key, "the name "+colonInUser, "give the password in a key of its own")}
	}
	password, err = c.Reveal(login.Password)
	return user, password, err
}
