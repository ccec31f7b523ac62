package outside

import (
	"math/rand/v2"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func rulesOf(t *testing.T, allowed, denied string) Rules {
	t.Helper()
	rules, err := ParseRules(strings.Fields(allowed), strings.Fields(denied))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestWhichAddressesAreClosed(t *testing.T) {
	const ownAddresses = "127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: 169.254.169.254 169.254.170.2 fe80::1%eth0 224.0.0.1 ff02::1 " +
		"::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 64:ff9b::a9fe:a9fe fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16"
	for _, c := range []struct{ allowed, denied, open, closed string }{
		{"", "", "192.0.2.1 10.0.0.1 2001:db8::1 64:ff9b::c000:201", ownAddresses},
		{"* 0.0.0.0/0 ::/0 64.0.0.0/2", "", "192.0.2.1", ownAddresses},
		{"127.0.0.0/8", "", "127.0.0.1 127.9.9.9 ::ffff:127.0.0.1", "::1 0.0.0.0 169.254.169.254"},
		{"localhost", "", "127.0.0.1 ::1", "169.254.169.254 ::"},
		{"127.0.0.2:22 127.0.0.3:23", "", "127.0.0.2", "127.0.0.1 127.0.0.3"},
		{"10.0.0.0/8 10.96.0.7", "10.96.0.0/12", "10.0.0.1 10.96.0.7", "10.96.0.1 ::ffff:10.96.0.1"},
	} {
		rules := rulesOf(t, c.allowed, c.denied)
		for want, addresses := range map[bool]string{true: c.open, false: c.closed} {
			for address := range strings.FieldsSeq(addresses) {
				if got := rules.admits(netip.MustParseAddr(address), "22"); got != want {
					t.Errorf("allowing %q and denying %q, %s is admitted: %v", c.allowed, c.denied, address, got)
				}
			}
		}
	}
}

func TestOnlyARangeWithinAClosedOneOpensIt(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	for range 2000 {
		address := netip.AddrFrom4([4]byte{169, 254, byte(random.Uint32()), byte(random.Uint32())})
		bits := random.IntN(33)
		rules := rulesOf(t, netip.PrefixFrom(address, bits).String(), "")
		for _, form := range []netip.Addr{address, netip.AddrFrom16(address.As16())} {
			if got := rules.admits(form, "80"); got != (bits >= 16) {
				t.Fatalf("with /%d allowed, %s is admitted: %v", bits, form, got)
			}
		}
	}
}

func TestWhichEndpointsAreListed(t *testing.T) {
	for _, c := range []struct{ allowed, open, closed string }{
		{"", "https://api.cloud.example https://API.cloud.example.:443/v1", "http://api.cloud.example https://api.cloud.example:8443 https://x.api.cloud.example https://192.0.2.1"},
		{"a.example", "https://a.example http://a.example:81", "https://b.a.example https://a.example.evil.example https://a.example@evil.example"},
		{"*.a.example", "https://b.a.example https://c.b.a.example", "https://a.example https://ba.example"},
		{"https://a.example/ http://b.example:81", "https://a.example http://b.example:81", "http://a.example https://a.example:444 http://b.example"},
		{"192.0.2.0/24 [2001:db8::1]:5000", "http://192.0.2.7 https://[2001:db8::1]:5000", "http://192.0.3.7 https://[2001:db8::1] http://a.example http://:80"},
		{"*", "http://a.example https://10.0.0.1", "http://127.0.0.1 http://localhost http://[::1] http://169.254.169.254"},
	} {
		world := Confined(nil, rulesOf(t, c.allowed, "")).Allowing("api.cloud.example")
		for want, addresses := range map[bool]string{true: c.open, false: c.closed} {
			for address := range strings.FieldsSeq(addresses) {
				u, _ := url.Parse(address)
				if err := world.CheckURL("key", u); (err == nil) != want || Refused(err) == want {
					t.Errorf("allowing %q, %s gives %v", c.allowed, address, err)
				}
			}
		}
	}
}

func TestMalformedRules(t *testing.T) {
	for _, text := range []string{"", "https://a.example/v1", "ftp://a.example", "a.example:0", "a.*.example", "*a.example", "me@a.example", "10.0.0.0/33"} {
		if _, err := ParseRules([]string{text}, nil); err == nil {
			t.Errorf("%q can be allowed", text)
		}
	}
	for _, text := range []string{"a.example", "10.0.0.1:80"} {
		if _, err := ParseRules(nil, []string{text}); err == nil {
			t.Errorf("%q can be denied", text)
		}
	}
}
