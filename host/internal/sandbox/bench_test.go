package sandbox

import (
	"fmt"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

// BenchmarkLoadAndValidate is the sandbox's share of `slipway validate`.
func BenchmarkLoadAndValidate(b *testing.B) {
	load(b, "shop", Options{})
	wasm := build(b, "shop")
	for _, c := range []struct{ name, cache string }{{"cold", ""}, {"warm", sharedCache}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				m, err := Compile(b.Context(), "shop", wasm, Options{CacheDir: c.cache})
				must(b, err)
				_, err = m.Open(nil).Validate(b.Context(), abi.ValidateRequest{Cluster: prod})
				must(b, err)
				must(b, m.Close(b.Context()))
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	m := load(b, "shop", Options{})
	var servers []string
	for i := range 100 {
		servers = append(servers, serverRecord(fmt.Sprint("server-", i), prod.Name, prod.ID))
	}
	p := bind(b, m, capability.Config{Services: shopCloud(servers...)})
	b.Run("new instance", func(b *testing.B) {
		for b.Loop() {
			fresh := m.Open(nil)
			_, err := fresh.Endpoint(b.Context(), abi.EndpointRequest{Cluster: prod})
			must(b, err)
			must(b, fresh.Close(b.Context()))
		}
	})
	b.Run("reused instance", func(b *testing.B) {
		for b.Loop() {
			_, err := p.Endpoint(b.Context(), abi.EndpointRequest{Cluster: prod})
			must(b, err)
		}
	})
	b.Run("observe 100", func(b *testing.B) {
		for b.Loop() {
			_, err := p.Observe(b.Context(), abi.ObserveRequest{Cluster: prod, Kind: "server"})
			must(b, err)
		}
	})
}
