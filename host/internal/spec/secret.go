package spec

import (
	"regexp"
	"unicode/utf8"
)

// fromEnv is the one key of a table that stands for a variable's value. Charts use "env" themselves.
const fromEnv = "from_env"

// Secret is a string that the file gives, or that it takes from the environment
// with { from_env = "NAME" }. The zero value is that the key is absent.
type Secret struct {
	// Key is where the file has it.
	Key string
	// Variable is empty if the file has the Text itself.
	Variable, Text string
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// secret reads a string, which may be empty, or a variable's name. It reads no variable.
func (v value) secret() Secret {
	switch d := v.data.(type) {
	case string:
		return Secret{Key: v.key, Text: d}
	case map[string]any:
		name, _ := d[fromEnv].(string)
		// The name is not shown, since a slip puts the secret itself there.
		if len(d) != 1 || !variableName.MatchString(name) {
			v.fail("does not name a variable of the environment", `write { from_env = "NAME" }, with letters, digits and "_" and no "$"`)
			return Secret{}
		}
		return Secret{Key: v.key, Variable: name}
	case nil:
	default:
		v.fail("must be a string", `put it in quotes, or write { from_env = "NAME" }`)
	}
	return Secret{}
}

// Reveal returns a secret's value. Its error is [Problems].
func (c *Cluster) Reveal(s Secret) (string, error) {
	if s.Variable == "" {
		return s.Text, nil
	}
	// A CI system turns a secret that it lacks into an empty variable.
	switch text := c.world.Getenv(s.Variable); {
	case text == "" && !c.world.IsComputer():
		return "", Problems{c.Problem(s.Key, "the cluster's Secret has no key "+s.Variable+", or that is empty", "add it to the Secret")}
	case text == "":
		return "", Problems{c.Problem(s.Key, "the variable "+s.Variable+" is not set, or is empty", "export it, and under sudo keep it with --preserve-env="+s.Variable)}
	case !utf8.ValidString(text):
		return "", Problems{c.Problem(s.Key, "the variable "+s.Variable+" is not UTF-8 text", "encode it, as with base64")}
	default:
		return text, nil
	}
}
