package localapi

import (
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	maxLabels      = 64
	maxLabelLength = 255
	maxBlocked     = 64
	maxMemoryGB    = 1024
)

// Reserved lists the ranges that lead to the host itself or to no one host. No
// network may use them, and no gateway relays to them.
var Reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("224.0.0.0/3"),
}

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// ValidName reports whether a resource may have this name.
func ValidName(name string) bool { return dnsLabel.MatchString(name) }

func invalid(format string, args ...any) error {
	return Errorf(http.StatusBadRequest, format, args...)
}

func validateName(name string) error {
	if !ValidName(name) {
		return invalid("%.80q is not a name; use at most 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

func (l Labels) validate() error {
	if len(l) > maxLabels {
		return invalid("there are %d labels; use at most %d", len(l), maxLabels)
	}
	for key, value := range l {
		if key == "" || strings.Contains(key, "=") || len(key) > maxLabelLength || len(value) > maxLabelLength {
			return invalid("the label %.80q is not valid; use a key without \"=\", and at most %d bytes for key and value each", key, maxLabelLength)
		}
	}
	return nil
}

func (s Spec) validate(kind Kind) error {
	if err := validateName(s.Name); err != nil {
		return err
	}
	if err := s.Labels.validate(); err != nil {
		return err
	}
	if (kind == LoadBalancers) != (len(s.Selector) > 0) {
		return invalid("a load balancer needs a selector, and nothing else takes one")
	}
	if err := s.Selector.validate(); err != nil {
		return err
	}
	if s.MemoryGB < 0 || s.MemoryGB > maxMemoryGB || s.MemoryGB > 0 && kind != Machines {
		return invalid("only a machine takes memory_gb, from 1 to %d", maxMemoryGB)
	}
	if kind == Networks {
		return s.validateNetwork()
	}
	if s.Range.IsValid() || s.Internet || len(s.Blocked) > 0 {
		return invalid("only a network takes range, internet and blocked")
	}
	return validateName(s.Network)
}

func (s Spec) validateNetwork() error {
	if s.Network != "" {
		return invalid("a network cannot be on another")
	}
	if !s.Range.Addr().Is4() || s.Range != s.Range.Masked() || s.Range.Bits() < 8 || s.Range.Bits() > 29 {
		return invalid("%s cannot be a network's range; use an IPv4 range from /8 to /29, such as 172.30.0.0/24", s.Range)
	}
	for _, reserved := range Reserved {
		if s.Range.Overlaps(reserved) {
			return invalid("%s overlaps the reserved range %s; use a private range, such as 172.30.0.0/24", s.Range, reserved)
		}
	}
	if len(s.Blocked) > maxBlocked {
		return invalid("there are %d blocked ranges; use at most %d", len(s.Blocked), maxBlocked)
	}
	for _, blocked := range s.Blocked {
		if !blocked.IsValid() {
			return invalid("a blocked range is empty; write each as 10.0.0.0/8 is written")
		}
	}
	return nil
}

func (r Request) validate(kind Kind) error {
	if err := r.Spec.validate(kind); err != nil {
		return err
	}
	if kind != Machines {
		if r.HostKey != "" || len(r.AuthorizedKeys) > 0 {
			return invalid("only a machine takes SSH keys")
		}
		return nil
	}
	if key, err := ssh.ParsePrivateKey([]byte(r.HostKey)); err != nil || key.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return invalid("host_key is not usable; give an Ed25519 private key in OpenSSH's format, with no passphrase")
	}
	if len(r.AuthorizedKeys) == 0 {
		return invalid("no one could log in to the machine; give at least one key in authorized_keys")
	}
	for i, line := range r.AuthorizedKeys {
		line = strings.TrimSpace(line)
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil || strings.ContainsAny(line, "\r\n\x00") {
			return invalid("authorized key %d is not usable; give one line of an authorized_keys file", i+1)
		}
	}
	return nil
}
