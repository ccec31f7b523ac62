package steps

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

type packageProxy struct{ job }

// satisfied leaves the comparing to apply, which writes only what differs.
func (packageProxy) satisfied(context.Context) bool { return false }

func (p packageProxy) apply(context.Context, string) error {
	proxy := p.step.PackageProxy
	// Neither manager's file has a way to escape them.
	if text := proxy.URL + strings.Join(proxy.Direct, ""); strings.ContainsAny(text, "\"$;{} \t\r\n") {
		return fmt.Errorf("a package manager cannot be given the proxy %q, with the exceptions %q", proxy.URL, proxy.Direct)
	}
	return p.setPackageProxy(proxy)
}

func (r *runner) setPackageProxy(proxy *protocol.PackageProxy) error {
	manager, err := r.packageManager()
	if err != nil {
		return err
	}
	return manager.setProxy(r, proxy)
}

func (apt) setProxy(r *runner, proxy *protocol.PackageProxy) error {
	const path = "/etc/apt/apt.conf.d/90slipway-proxy"
	if proxy == nil {
		return r.putBack(path, nil)
	}
	var content strings.Builder
	for _, scheme := range []string{"http", "https"} {
		fmt.Fprintf(&content, "Acquire::%s::Proxy \"%s\";\n", scheme, proxy.URL)
		for _, host := range proxy.Direct {
			fmt.Fprintf(&content, "Acquire::%s::Proxy::%s \"DIRECT\";\n", scheme, host)
		}
	}
	return r.writeFile(abi.File{Path: path, Content: content.String()})
}

// setProxy edits dnf's one file of settings, which has no place for exceptions.
func (dnf) setProxy(r *runner, proxy *protocol.PackageProxy) error {
	path := r.path("/etc/dnf/dnf.conf")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	var block []string
	if proxy != nil {
		block = []string{"proxy=" + proxy.URL}
	}
	if text := withBlock(string(old), "[main]", block); text != string(old) {
		return atomicfile.Write(path, []byte(text), info.Mode().Perm())
	}
	return nil
}
