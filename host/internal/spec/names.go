package spec

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// A machine's name holds both, and has to fit in a host name.
const (
	maxClusterName = 24
	maxPoolName    = 16
)

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// checkLabel says what keeps name from being a DNS label of at most the given
// length. The message is empty if nothing does.
func checkLabel(name string, most int) (message, mend string) {
	if utf8.RuneCountInString(name) > most {
		return fmt.Sprintf("%s is longer than the limit of %d characters", quote(name), most), "shorten it"
	}
	if len(validation.IsDNS1123Label(name)) == 0 {
		return "", ""
	}
	mend = "use a-z, 0-9 and inner hyphens"
	if like := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-"); like != "" {
		mend += ", as in " + quote(like)
	}
	return quote(name) + " is not a DNS label", mend
}

func (v value) label(most int) string {
	s := v.string()
	if message, mend := checkLabel(s, most); s != "" && message != "" {
		v.fail(message, mend)
		return ""
	}
	return s
}

// dnsName reads a host name, in lower case and without a final dot.
func (v value) dnsName() string { return v.hostName(false) }

// certificateName reads an IP address, or a host name that may start with "*.".
func (v value) certificateName() string {
	s, _ := v.data.(string)
	if addr, err := netip.ParseAddr(s); err == nil && addr.Zone() == "" {
		return addr.String()
	}
	return v.hostName(true)
}

func (v value) hostName(wildcard bool) string {
	s := v.string()
	if s == "" {
		return ""
	}
	name := strings.ToLower(strings.TrimSuffix(s, "."))
	rest := name
	if wildcard {
		rest = strings.TrimPrefix(name, "*.")
	}
	// Digits and dots alone are an address, or a slip in one.
	valid := len(name) <= validation.DNS1123SubdomainMaxLength && strings.Trim(rest, "0123456789.") != ""
	for label := range strings.SplitSeq(rest, ".") {
		valid = valid && len(validation.IsDNS1123Label(label)) == 0
	}
	if !valid {
		v.fail(quote(s)+" is not a DNS name", `write a name like "k8s.example.com", with no scheme, port or path`)
		return ""
	}
	return name
}
