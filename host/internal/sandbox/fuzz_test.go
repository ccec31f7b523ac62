package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tetratelabs/wazero"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/testmodule"
)

func unprintable(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// wantTame holds an error to what the package promises of all its errors.
func wantTame(t *testing.T, err error) {
	t.Helper()
	classed, _ := errors.AsType[*abi.Error](err)
	if classed == nil || !slices.Contains([]abi.ErrorClass{abi.ErrorFatal, abi.ErrorRetry, abi.ErrorCapacity, abi.ErrorForbidden}, classed.Class) ||
		classed.Message == "" || unprintable(err.Error()) || classed.RetryAfterMS < 0 || classed.RetryAfterMS > (24*time.Hour).Milliseconds() {
		t.Fatalf("the error is %q (%#v)", err, classed)
	}
}

// FuzzReply has a real module give any bytes as its answer to each export. The caller
// must get what the export's method promises, or a tame error, and the next call must work.
func FuzzReply(f *testing.F) {
	for _, answer := range []string{
		`{"result": {"problems": [{"key": "a\n", "message": "\u001b[2J", "mend": "\u202e"}]}}`,
		`{"result": {"results": [{"state": "failed", "error": {"class": "odd", "retry_after_ms": -1}}]}}`,
		`{"result": {"ssh": {"address": "a:22", "user": "root"}, "node_ip": "10.0.0.1", "external": "a:1", "internal": "b:1", "names": ["c"]}}`,
		`{"result": {"charts": [{"name": "a", "namespace": "b", "chart": "c", "repo": "https://example.com/d", "version": "1.0.0", "values": {}}],
			"secrets": [{"namespace": "a", "name": "b"}], "manifests": [{"apiVersion": "a/v1", "kind": "B", "metadata": {"name": "c"}}]}}`,
		`{"error": {"class": "retry", "message": "a\rb", "retry_after_ms": 9223372036854775807}}`, `{"result": {}, "error": {}}`, "", "\xff",
	} {
		f.Add([]byte(answer))
	}
	wasm := testmodule.Echo(`{"result": {"abi": 1, "name": "echo", "version": "1", "interfaces": ["resource", "bootstrap", "ccm"], "kinds": [{"name": "thing"}]}}`,
		slices.Concat([]string{abi.ExportValidate, abi.ExportAddons}, exportsOf[abi.InterfaceResource], exportsOf[abi.InterfaceBootstrap], exportsOf[abi.InterfaceCCM])...)
	module, err := Compile(f.Context(), "echo", wasm, Options{})
	must(f, err)
	f.Cleanup(func() { must(f, module.Close(context.Background())) })
	p := module.Open(nil)

	f.Fuzz(func(t *testing.T, answer []byte) {
		ctx, cluster := t.Context(), abi.Cluster{Name: testmodule.Cue(answer)}
		var envelope abi.Envelope
		sound := json.Unmarshal(answer, &envelope) == nil && envelope.Error == nil
		accepted := func(err error) bool {
			t.Helper()
			if err != nil {
				wantTame(t, err)
			} else if !sound {
				t.Fatal("what is no result was taken for one")
			}
			return err == nil
		}
		isAddress := func(texts ...string) bool {
			return !strings.ContainsFunc(strings.Join(texts, ""), func(r rune) bool { return r > unicode.MaxASCII || r == ' ' || !unicode.IsGraphic(r) })
		}

		if got, err := p.Validate(ctx, abi.ValidateRequest{Cluster: cluster}); accepted(err) && unprintable(fmt.Sprint(got.Problems)) {
			t.Errorf("validate gave %q", got.Problems)
		}
		if got, err := p.Poll(ctx, abi.PollRequest{Cluster: cluster, Operations: make([]abi.Operation, 1)}); accepted(err) {
			if len(got.Results) != 1 || (got.Results[0].State == abi.PollFailed) != (got.Results[0].Error != nil) {
				t.Fatalf("poll gave %+v", got)
			} else if failure := got.Results[0].Error; failure != nil {
				wantTame(t, failure)
			}
		}
		if got, err := p.Bootstrap(ctx, abi.BootstrapRequest{Cluster: cluster}); accepted(err) && !isAddress(got.SSH.Address, got.SSH.User, got.NodeIP) {
			t.Errorf("bootstrap gave %+v", got)
		}
		if got, err := p.Endpoint(ctx, abi.EndpointRequest{Cluster: cluster}); accepted(err) && !isAddress(append(got.Names, got.External, got.Internal)...) {
			t.Errorf("endpoint gave %+v", got)
		}
		if got, err := p.Addons(ctx, abi.AddonsRequest{Cluster: cluster}); accepted(err) {
			for _, chart := range got.Charts {
				remote := strings.HasPrefix(chart.Repo, "https://") || strings.HasPrefix(chart.Chart, "oci://")
				if !remote || !isAddress(chart.Name, chart.Namespace, chart.Repo, chart.Chart, chart.Version) || strings.Contains(chart.Repo+"/"+chart.Chart, "/..") {
					t.Errorf("addons gave %+v", chart)
				}
			}
		}

		cluster.Name = testmodule.Cue([]byte(`{"result": {"next": "more"}}`))
		if got, err := p.Observe(ctx, abi.ObserveRequest{Cluster: cluster}); err != nil || got.Next != "more" {
			t.Errorf("the next call gave %+v, %v", got, err)
		}
	})
}

// FuzzManifest requires that a manifest is refused with a tame error, or is safe to print, has
// kinds that can be deleted in some order, and is as sound once it has been stored and read again.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"abi": 1, "name": "a", "version": "1", "interfaces": ["resource"], "lacks": {"tags": "none"},
		"config": [{"name": "region", "type": "string", "enum": ["x"], "default": "x"}, {"name": "key", "type": "secret_file"}],
		"kinds": [{"name": "a", "uses": ["b"], "machine": true, "fields": [{"name": "f", "change": "update"}]}, {"name": "b"}],
		"permissions": {"credentials": [{"name": "token", "scheme": "bearer", "env": ["ACME_TOKEN"], "file_key": "key"}],
		"endpoints": [{"name": "api", "url": "https://{region}.example.com", "credential": "token", "rules": [{"methods": ["GET"], "path": "/a/**"}]}]}}`))
	all := func(string) bool { return true }
	f.Fuzz(func(t *testing.T, text []byte) {
		var m, again abi.Manifest
		if json.Unmarshal(text, &m) != nil {
			return
		}
		if err := checkManifest(m, all); err != nil {
			wantTame(t, err)
			return
		}
		stored, err := json.Marshal(m)
		if must(t, errors.Join(err, json.Unmarshal(stored, &again), checkManifest(again, all))); unprintable(string(stored) + m.Name + m.Version + m.Summary) {
			t.Errorf("accepted %q", stored)
		}
		for left := m.Kinds; len(left) > 0; {
			used := slices.DeleteFunc(slices.Clone(left), func(kind abi.Kind) bool {
				return !slices.ContainsFunc(left, func(user abi.Kind) bool { return slices.Contains(user.Uses, kind.Name) })
			})
			if len(used) == len(left) {
				t.Fatalf("accepted the cycle %+v", left)
			}
			left = used
		}
	})
}

// outcome is what wazero makes of a module: it does not load, does not start, traps, or gives results.
func outcome(wasm []byte) (result string, finished bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	defer func() {
		if recover() != nil { // as its validator does on some malformed modules
			result, finished = "does not load", true
		}
	}()
	engine := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter().WithCloseOnContextDone(true).WithMemoryLimitPages(4))
	defer engine.Close(ctx)
	compiled, err := engine.CompileModule(context.Background(), wasm)
	if err != nil {
		return "does not load", true
	}
	instance, err := engine.InstantiateModule(ctx, compiled, wazero.NewModuleConfig())
	if err != nil || instance.ExportedFunction(abi.ExportDescribe) == nil {
		return "does not start", ctx.Err() == nil
	}
	results, err := instance.ExportedFunction(abi.ExportDescribe).Call(ctx)
	return fmt.Sprint(results, err != nil), ctx.Err() == nil
}

// FuzzConfine holds the rewriter to wazero: what it passes asks for no memory out of proportion,
// ends when its time is up, and otherwise does just what it did before.
func FuzzConfine(f *testing.F) {
	section, sized := testmodule.Section, testmodule.Sized
	f.Add(testmodule.Module(
		section(1, []byte{0x60, 0, 1, 0x7f}), section(3, []byte{0}, []byte{0}), section(4, []byte{0x70, 0, 1}), section(5, []byte{0, 1}),
		section(6, []byte{0x7f, 1, 0x41, 5, 0x0b}), section(7, append(sized([]byte(abi.ExportDescribe)), 0, 0)), section(9, []byte{0, 0x41, 0, 0x0b, 1, 1}),
		// The first function calls the second through the table, which adds a global to a byte of the data.
		section(10, sized([]byte{1, 2, 0x7f, 0x41, 0, 0x11, 0, 0, 0x0b}), sized([]byte{0, 0x02, 0x40, 0x03, 0x40, 0x0b, 0x0b, 0x23, 0, 0x41, 0, 0x2d, 0, 0, 0x6a, 0x0b})),
		section(11, []byte{0, 0x41, 0, 0x0b, 1, 37})))
	f.Add(testmodule.Parrot("{}", abi.ExportDescribe))
	f.Fuzz(func(t *testing.T, wasm []byte) {
		confined, err := confine(wasm)
		if err != nil {
			return
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, finished := outcome(confined)
		runtime.ReadMemStats(&after)
		// A module that runs may fill its tables and its stack.
		if used := after.TotalAlloc - before.TotalAlloc; got == "does not load" && used > 64<<20+1000*uint64(len(wasm)) {
			t.Fatalf("loading it took %d MiB", used>>20)
		}
		// These are meant to differ, and are not safe to run as they were: custom sections, and table.grow.
		if !finished || hasCustomSection(wasm) || bytes.Contains(wasm, []byte{0xfc}) {
			return
		}
		// The rewriter writes a length in its shortest form, which mends one that was too long to be valid.
		if want, finished := outcome(wasm); finished && got != want && want != "does not load" {
			t.Errorf("it gave %s, and once confined %s", want, got)
		}
	})
}

func hasCustomSection(wasm []byte) bool {
	for c := (&cursor{rest: wasm[len(preamble):]}); len(c.rest) > 0; c.take(c.number()) {
		if c.byte() == sectionCustom {
			return true
		}
	}
	return false
}
