package host

import "testing"

func TestOnlyACCMInTheClusterGetsTheProxy(t *testing.T) {
	const proxy = "[proxy]\nurl = 'http://proxy.test:3128'\n"
	n := newNimbus(t)
	text, err := n.open(proxy).RenderCCM(t.Context())
	n.check(err)
	n.holds(string(text), "env.HTTPS_PROXY: http://proxy.test:3128", "name: no_proxy")
	text, err = n.open(proxy + hostedCCM).RenderCCM(t.Context())
	n.check(err)
	n.lacks(string(text), "proxy.test")
}
