package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/slipway/slipway/abi"
)

var (
	joinToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	// symmetricKey is at least 24 random bytes in base64.
	symmetricKey = regexp.MustCompile(`^[A-Za-z0-9+/]{32,}=*$`)
	// throwaway matches the names that [cluster.secrets] gives to first host keys.
	throwaway = regexp.MustCompile(`^state\.host_keys\..*\.first$`)
)

// secrets returns, by name, the credentials, the age key and all that the state
// keeps encrypted, other than certificates and public keys.
func (c *cluster) secrets() map[string]string {
	plain, err := age.Decrypt(bytes.NewReader(c.state().Secrets), c.t.key)
	c.t.check(err)
	var sealed any
	c.t.check(json.NewDecoder(plain).Decode(&sealed))
	found := map[string]string{}
	var walk func(name string, value any)
	walk = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(name+"."+key, member)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", name, i), item)
			}
		case string:
			// An age public key looks like base64 too.
			if privateKey.MatchString(value) || symmetricKey.MatchString(value) && value != c.t.key.Recipient().String() {
				found[name] = value
			}
		}
	}
	walk("state", sealed)
	if len(found) == 0 {
		c.t.Fatalf("the state has no secrets to search for")
	}
	maps.Copy(found, c.credentials)
	maps.Copy(found, c.t.issued())
	found["the age key"] = c.t.key.String()
	return found
}

// issued names the tokens that logins have been given so far.
func (t *trial) issued() map[string]string {
	tokens := map[string]string{}
	if issuer, ok := t.cloud.(Issuer); ok {
		for i, token := range issuer.Issued() {
			tokens[fmt.Sprintf("the token of login %d", i+1)] = token
		}
	}
	return tokens
}

// userData requires that the only secret in a machine's user data is its own throwaway key.
func userData(s *session, r Reporter) {
	s.eachVariant(r, Options{}, func(t *trial, variant Variant) {
		c := t.cluster("prod", variant).resize(3, 2)
		c.apply()
		secrets, all := c.secrets(), t.cloud.UserData()
		if machines := len(c.state().Roster.Machines); len(all) != machines {
			t.Fatalf("there is user data for %d machines, not %d", len(all), machines)
		}
		for _, data := range all {
			if len(data) > s.Provider.UserDataLimit {
				t.Errorf("user data has %d bytes, and the cloud takes %d", len(data), s.Provider.UserDataLimit)
			}
			leaked := leaks([]byte(data), secrets)
			if len(leaked) != 1 || !throwaway.MatchString(leaked[0]) {
				t.Errorf("user data must hold one throwaway host key and no other secret, but holds %q", leaked)
			}
			if slices.ContainsFunc(decodings([]byte(data)), joinToken.Match) {
				t.Errorf("user data holds a join token")
			}
		}
	})
}

// canaries searches all that the CLI prints and writes, at its most talkative,
// also when the cloud's error quotes a request.
func canaries(s *session, r Reporter) {
	s.try(r, Options{}, func(t *trial) {
		c := t.cluster("prod", s.richest())
		var files []string
		file := func(kind string) string {
			files = append(files, fmt.Sprintf("%s-%d", kind, len(files)))
			return files[len(files)-1]
		}
		c.must(planning("--trace", file("trace"), "--out", file("plan"))...)
		quoted := c.run(faults{before: func(e exchange) fault {
			if makesMachine(e) {
				return echo
			}
			return pass
		}}, applying("--trace", file("trace"))...)
		if quoted.status != 1 {
			t.Fatalf("the cloud refused every machine, but %s", quoted)
		}
		secrets := c.secrets()
		c.applyWith(atWrite(1, serverError), "--trace", file("trace"))
		c.resize(1, 2).must("plan", "--until", "infra", "--trace", file("trace"), "--out", file("plan"))
		c.apply("-o", "json", "--trace", file("trace"))
		if slices.Contains(s.manifest.Interfaces, abi.InterfaceCCM) {
			c.must("render", "ccm")
		}
		maps.Copy(secrets, c.secrets())
		for i, data := range t.cloud.UserData() {
			if privateKey.MatchString(data) {
				secrets[fmt.Sprintf("the key in user data %d", i)] = data
			}
		}
		c.searchFiles(secrets)
		c.must(destroying("--trace", file("trace"))...)
		maps.Copy(secrets, t.issued())
		c.searchFiles(secrets)

		for _, o := range c.transcript {
			if leaked := leaks([]byte(o.output()), secrets); len(leaked) > 0 {
				t.Errorf("`slipway %s` printed %q", strings.Join(o.args, " "), leaked)
			}
		}
		for _, name := range files {
			if info, err := os.Stat(filepath.Join(c.dir, name)); err != nil || info.Size() == 0 {
				t.Errorf("%s is missing or empty, so the search proves nothing", name)
			}
		}
	})
}

// searchFiles searches the cluster's folder, which holds its state and its HOME.
func (c *cluster) searchFiles(secrets map[string]string) {
	folder := os.DirFS(c.dir)
	c.t.check(fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(folder, name)
		if leaked := leaks(text, secrets); len(leaked) > 0 {
			c.t.Errorf("the file %s holds %q", name, leaked)
		}
		return err
	}))
}
