package credential

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // vSphere's thumbprints are SHA-1
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// vsphereSettings say where and how the user logs in.
type vsphereSettings struct {
	// server is the vCenter as the cluster reaches it, and base as the host does.
	server *url.URL
	base   string
	userPassword

	tls            *tls.Config
	ca, thumbprint string
	insecure       bool
}

func findVSphereSettings(declared abi.Credential, options Options) (*vsphereSettings, error) {
	s := new(vsphereSettings)
	if err := s.findServer(declared, options); err != nil {
		return nil, err
	}
	if err := s.findAccount(declared, options); err != nil {
		return nil, err
	}
	return s, s.findTrust(declared, options)
}

// parseVCenter takes what govc does: a host, or a URL that may have a user and a password.
func parseVCenter(text, source string) (*url.URL, error) {
	if !strings.HasPrefix(text, "https://") && !strings.HasPrefix(text, "http://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"", "/", "/sdk", "/sdk/"}, u.Path) || strings.ContainsAny(text, "?#") {
		// The text may hold a password.
		return nil, fatal("write it like vcenter.example.com, and give a password in GOVC_PASSWORD", "%s is not the address of a vCenter", source)
	}
	return u, nil
}

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"https": "443", "http": "80"}[u.Scheme])
}

func (s *vsphereSettings) findServer(declared abi.Credential, options Options) (err error) {
	text, variable := firstVariable(options.World, "GOVC_URL", "VSPHERE_SERVER")
	if text != "" {
		if s.server, err = parseVCenter(text, variable); err != nil {
			return err
		}
	}
	if key := "cloud." + declared.ServerKey; options.Server != "" {
		named, err := parseVCenter(options.Server, key)
		switch {
		case err != nil:
			return err
		case named.User != nil:
			return fatal("give those in GOVC_USERNAME and GOVC_PASSWORD", "%s has a user or a password, which the plugin can read there", key)
		case s.server == nil:
			s.server = named
		case !strings.EqualFold(named.Hostname(), s.server.Hostname()) || portOf(named) != portOf(s.server):
			// The password that goes with the variable is not for another server to see.
			return fatal("make them agree, or unset "+variable, "%s is %s, but %s is for %s", key, named.Host, variable, s.server.Host)
		}
	}
	s.base = strings.TrimSuffix(options.Address, "/")
	switch {
	case s.server == nil && s.base == "":
		return fatal(cmp.Or(declared.Help, "set GOVC_URL"), "no vCenter is named (tried %sGOVC_URL and VSPHERE_SERVER)", keyTried(declared.ServerKey))
	case s.server == nil:
		s.server, err = url.Parse(s.base)
	case s.base == "":
		s.base = s.server.Scheme + "://" + s.server.Host
	}
	return err
}

// keyTried starts a list of places with a key of [cloud], if the manifest names one.
func keyTried(key string) string {
	if key == "" {
		return ""
	}
	return "cloud." + key + " in the cluster file, "
}

func (s *vsphereSettings) findAccount(declared abi.Credential, options Options) error {
	user, err := govcValue(options.World, "GOVC_USERNAME", "VSPHERE_USER", "VSPHERE_USERNAME")
	if err != nil {
		return err
	}
	password, err := govcValue(options.World, "GOVC_PASSWORD", "VSPHERE_PASSWORD")
	if options.File != "" {
		password, _, err = findSecret(options.World, declared, options.File, "password")
		password = strings.TrimRight(strings.TrimPrefix(password, "\ufeff"), "\r\n")
	}
	if err != nil {
		return err
	}
	inURL, _ := s.server.User.Password()
	s.userPassword = userPassword{cmp.Or(user, s.server.User.Username()), cmp.Or(password, inURL)}
	help := cmp.Or(declared.Help, "set GOVC_USERNAME and GOVC_PASSWORD")
	switch {
	case s.user == "":
		return fatal(help, "no vCenter user was found (tried GOVC_USERNAME, VSPHERE_USER, VSPHERE_USERNAME and GOVC_URL)")
	case options.File != "" && password == "":
		return fatal("put the password there", "%s holds no password", options.File)
	case s.password == "":
		return fatal(help, "no vCenter password was found (tried %sGOVC_PASSWORD, VSPHERE_PASSWORD and GOVC_URL)", keyTried(declared.FileKey))
	case len(s.password) > maxToken || strings.ContainsFunc(s.user+s.password, unicode.IsControl):
		return fatal("give each alone, on one line", "the vCenter's user or password is too long, or has a control character")
	}
	options.Chosen(s.password)
	options.Found(s.basic())
	return nil
}

// govcValue returns the first variable that is set. As for govc, one of its own may name a file that holds the value.
func govcValue(w outside.World, names ...string) (string, error) {
	value, name := firstVariable(w, names...)
	if !strings.HasPrefix(name, "GOVC_") || !w.IsComputer() && !w.Has(value) {
		return value, nil
	}
	content, err := w.ReadStart(value, maxToken+1)
	if errors.Is(err, fs.ErrPermission) {
		return "", fatal("make it readable", "%s names a file that cannot be read", name)
	} else if err == nil {
		value = strings.TrimSpace(string(content))
	}
	return value, nil
}

func (s *vsphereSettings) findTrust(declared abi.Credential, options Options) error {
	files, setting := filepath.SplitList(options.World.Setting("GOVC_TLS_CA_CERTS")), "GOVC_TLS_CA_CERTS"
	if options.CAFile != "" {
		files, setting = []string{options.CAFile}, "cloud."+declared.CAKey
	}
	s.tls = new(tls.Config)
	for _, file := range files {
		text, _, err := readCA(options.World, file, setting)
		if err != nil {
			return err
		}
		s.ca += text
	}
	if s.ca != "" {
		s.tls.RootCAs = x509.NewCertPool()
		s.tls.RootCAs.AppendCertsFromPEM([]byte(s.ca))
	}
	if options.CAFile != "" {
		return nil // the cluster file outranks a shell's habits
	}
	insecure, _ := firstVariable(options.World, "GOVC_INSECURE", "VSPHERE_ALLOW_UNVERIFIED_SSL")
	if s.insecure = insecure == "1" || strings.EqualFold(insecure, "true"); s.insecure {
		s.tls.InsecureSkipVerify = true
		return nil
	}
	for _, file := range filepath.SplitList(options.World.Setting("GOVC_TLS_KNOWN_HOSTS")) {
		content, err := options.World.ReadStart(file, maxToolFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unreadable(err, "the thumbprints", "correct GOVC_TLS_KNOWN_HOSTS")
		}
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) == 2 && s.isServer(fields[0]) {
				s.thumbprint = strings.ToUpper(fields[1])
			}
		}
	}
	if s.thumbprint != "" {
		s.tls.InsecureSkipVerify, s.tls.VerifyConnection = true, s.verify
	}
	return nil
}

func (s *vsphereSettings) isServer(host string) bool {
	u := &url.URL{Scheme: "https", Host: host}
	return strings.EqualFold(u.Hostname(), s.server.Hostname()) && portOf(u) == portOf(s.server)
}

// verify takes, as govc does, a certificate that has the thumbprint or that the roots vouch for.
func (s *vsphereSettings) verify(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0]
	if s.thumbprint == sha1Thumbprint(leaf) || s.thumbprint == colonHex(sha256.Sum256(leaf.Raw)) {
		return nil
	}
	options := x509.VerifyOptions{DNSName: s.server.Hostname(), Roots: s.tls.RootCAs, Intermediates: x509.NewCertPool()}
	for _, other := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(other)
	}
	if _, err := leaf.Verify(options); err != nil {
		return &tls.CertificateVerificationError{Err: fmt.Errorf("its thumbprint is not the one in GOVC_TLS_KNOWN_HOSTS, and %w", err)}
	}
	return nil
}

func sha1Thumbprint(certificate *x509.Certificate) string {
	return colonHex(sha1.Sum(certificate.Raw)) //nolint:gosec // see the import
}

func colonHex[Sum [sha1.Size]byte | [sha256.Size]byte](sum Sum) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}
