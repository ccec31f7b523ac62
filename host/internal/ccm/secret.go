package ccm

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
)

// Variables and files share one Secret, under keys that start so.
const (
	envPrefix  = "env."
	filePrefix = "file."
)

// The keys of a hosted CCM's second Secret.
const (
	kubeconfigKey = "kubeconfig"
	caKey         = "ca.crt"
)

// Credentials holds the value of each of [Config.Needs].
type Credentials struct {
	values map[abi.SecretRef]string
	// Fingerprint changes with any value, and is empty if there are none. It is
	// stored in the open, so it is salted, and slow enough for a password.
	Fingerprint string
}

// Needs returns the parts of credentials that the CCM is given, without quoting.
func (c Config) Needs() []abi.SecretRef {
	needs := map[abi.SecretRef]bool{}
	for part := range c.parts() {
		if part.Secret != nil {
			needs[bare(*part.Secret)] = true
		}
	}
	return slices.SortedFunc(maps.Keys(needs), func(a, b abi.SecretRef) int {
		return cmp.Or(cmp.Compare(a.Credential, b.Credential), cmp.Compare(a.Part, b.Part))
	})
}

// Find looks up the credentials that the CCM needs.
func (c Config) Find(lookUp func(abi.SecretRef) (string, error)) (Credentials, error) {
	found := Credentials{values: map[abi.SecretRef]string{}}
	var all []byte
	for _, ref := range c.Needs() {
		value, err := lookUp(ref)
		if err != nil {
			return Credentials{}, err
		}
		// No format keeps them all, and unquoted a line break would start a setting.
		unprintable := func(r rune) bool {
			return !unicode.IsGraphic(r) && (r != '\n' || ref.Part != abi.PartCA && ref.Part != abi.PartPrivateKey)
		}
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unprintable) {
			return Credentials{}, fmt.Errorf("the %s of the credential %q holds a character that is not printable; copy it again", ref.Part, ref.Credential)
		}
		found.values[ref] = value
		all = append(append(all, value...), 0)
	}
	if all != nil {
		// These are the least that OWASP advises for passwords.
		found.Fingerprint = hex.EncodeToString(argon2.IDKey(all, []byte("slipway ccm "+c.ClusterID), 2, 19<<10, 1, 16))
	}
	return found, nil
}

func bare(ref abi.SecretRef) abi.SecretRef {
	return abi.SecretRef{Credential: ref.Credential, Part: ref.Part}
}

func (c Config) parts() iter.Seq[abi.TextPart] {
	return slices.Values(slices.Concat(slices.AppendSeq(slices.Collect(maps.Values(c.Env)), maps.Values(c.Files))...))
}

// The values that these are given are printable, but for the line breaks of PEM.
var quoters = map[abi.Quoting]func(string) string{
	abi.QuoteNone: func(value string) string { return value },
	abi.QuoteJSON: func(value string) string {
		quoted, _ := json.Marshal(value) // a string cannot fail
		return string(quoted)
	},
	abi.QuoteINI: func(value string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
	},
}

func placeholder(what string) string { return "(secret: " + what + ")" }

// settings returns the content of the Secret that holds the variables and files.
func (c Config) settings(secrets *Secrets) (map[string]string, error) {
	data := map[string]string{}
	for prefix, texts := range map[string]map[string]abi.Text{envPrefix: c.Env, filePrefix: c.Files} {
		for name, text := range texts {
			var joined strings.Builder
			for _, part := range text {
				joined.WriteString(part.Literal)
				if part.Secret == nil {
					continue
				}
				value, found := placeholder(string(part.Secret.Part)+" of "+part.Secret.Credential), true
				if secrets != nil {
					value, found = secrets.Credentials.values[bare(*part.Secret)]
				}
				if !found {
					return nil, faulty("it wants the credential %q, which it did not want when the plan was made", part.Secret.Credential)
				}
				joined.WriteString(quoters[part.Secret.Quote](value))
			}
			data[prefix+name] = joined.String()
		}
	}
	return data, nil
}

// secrets returns the CCM's Secrets, and a version of them that gives nothing away.
func (c Config) secrets(secrets *Secrets) (objects []runtime.Object, version string, err error) {
	add := func(name string, data map[string]string) {
		secret := &corev1.Secret{ObjectMeta: c.meta(c.Namespace(), name), Type: corev1.SecretTypeOpaque, StringData: data}
		if secrets != nil {
			// Server-side apply never removes a key that came as stringData.
			secret.StringData, secret.Data = nil, map[string][]byte{}
			for key, value := range data {
				secret.Data[key] = []byte(value)
			}
		}
		objects = append(objects, secret)
	}
	data, err := c.settings(secrets)
	if err != nil {
		return nil, "", err
	}
	if len(data) > 0 {
		add(c.Name, data)
	}
	if c.Hosted != nil {
		access := map[string]string{kubeconfigKey: placeholder("a kubeconfig for " + Identity.Name), caKey: "(the cluster's CA)"}
		if secrets != nil {
			kubeconfig, err := kube.Access{Cluster: c.Cluster, Server: c.Server, CA: secrets.CA, User: Container, Identity: secrets.Certificate}.Kubeconfig()
			if err != nil {
				return nil, "", err
			}
			access = map[string]string{kubeconfigKey: string(kubeconfig), caKey: secrets.CA}
		}
		add(c.kubeconfigSecret(), access)
	}

	public, err := c.settings(nil)
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q", public) // in the order of its keys
	if secrets != nil {
		_, _ = fmt.Fprintf(hash, "%q", secrets.Credentials.Fingerprint)
		if c.Hosted != nil {
			_, _ = fmt.Fprintf(hash, "%q %q", secrets.CA, secrets.Certificate.Public)
		}
	}
	return objects, hex.EncodeToString(hash.Sum(nil)[:16]), err
}

func (c Config) kubeconfigSecret() string { return c.Name + "-kubeconfig" }
