package sandbox

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
)

func TestBadModulesAreRefused(t *testing.T) {
	resource := func(kinds string) []byte {
		return describing(`,"interfaces":["resource"],"kinds":[`+kinds+`]`, exportsOf[abi.InterfaceResource]...)
	}
	config := func(keys string) []byte { return describing(`,"config":[` + keys + `]`) }
	endpoint := func(members string) []byte {
		return describing(`,"permissions":{"endpoints":[{"name":"api","url":"https://api.invalid","rules":[{"methods":["GET"],"path":"/"}]` + members + `}]}`)
	}
	sending := func(credential, members string) []byte {
		return describing(`,"permissions":{"credentials":[{"name":"key","env":["KEY"],` + credential + `}],` +
			`"endpoints":[{"name":"api","url":"https://api.invalid","credential":"key","rules":[{"methods":["GET"],"path":"/"}]` + members + `}]}`)
	}
	for want, wasm := range map[string][]byte{
		"goes only to api.digitalocean.com":             sending(`"scheme":"bearer","tool":"doctl"`, ""),
		`cannot go in the header "Host"`:                sending(`"scheme":"header","header":"Host"`, ""),
		"stands in place of a URL":                      sending(`"scheme":"bearer"`, `,"catalog":["compute"]`),
		`its login "nowhere" is no endpoint`:            sending(`"scheme":"oauth2","user_env":["ID"],"login":"nowhere"`, ""),
		"it is a credential's login":                    sending(`"scheme":"oauth2","user_env":["ID"],"login":"api"`, ""),
		"load: not a WebAssembly module":                []byte("#!/bin/sh"),
		"build or fetch the plugin again":               describing("")[:100],
		"load: the module is over the limit of 1 MiB":   make([]byte, 1<<20+1),
		"describe: the module does not export it":       parrot("{}", "other"),
		"describe: its answer is not a JSON envelope":   parrot("hello", "describe"),
		`describe: it cannot start: instantiating`:      bytes.Replace(describing(""), []byte("store_u8"), []byte("store_u9"), 1),
		"ABI version 2, and this Slipway has":           describing(`,"abi":2`),
		`requires the feature "teleport"`:               describing(`,"requires":["teleport"]`),
		`"Big" is not a DNS label; it has no version`:   describing(`,"name":"Big","version":""`),
		"the summary has a control character":           describing(`,"summary":"\u001b[2J"`),
		"does not export validate":                      parrot(`{"result":{"abi":1,"name":"tiny","version":"1"}}`, "describe"),
		"bootstrap interface needs the export endpoint": describing(`,"interfaces":["bootstrap"]`, "bootstrap"),
		"kinds and the resource interface":              resource(``),
		`kind "a" is declared twice`:                    resource(`{"name":"a"},{"name":"a"}`),
		`kind "a/b" must be a letter`:                   resource(`{"name":"a/b"}`),
		`field "f" has the unknown change ""`:           resource(`{"name":"a","fields":[{"name":"f"}]}`),
		`unknown compare "fuzzy"`:                       resource(`{"name":"a","fields":[{"name":"f","change":"update","compare":"fuzzy"}]}`),
		`both sensitive and a shared set`:               resource(`{"name":"a","fields":[{"name":"f","change":"update","compare":"shared_set","sensitive":true}]}`),
		`uses the unknown kind "z"`:                     resource(`{"name":"a","uses":["z"]}`),
		"cycle: b → c → b":                              resource(`{"name":"a","uses":["b"]},{"name":"b","uses":["c"]},{"name":"c","uses":["b"]}`),
		`unknown type "float"`:                          config(`{"name":"k","type":"float"}`),
		"default that is not of type int":               config(`{"name":"k","type":"int","default":"1"}`),
		"not in its enum":                               config(`{"name":"k","type":"string","enum":["a"],"default":"b"}`),
		"has an enum, but":                              config(`{"name":"k","type":"bool","enum":["a"]}`),
		"required, yet has a default":                   config(`{"name":"k","type":"bool","required":true,"default":true}`),
		"a file, which cannot have a default":           config(`{"name":"k","type":"file","default":"notes.txt"}`),
		"either a URL or a service":                     endpoint(`,"service":"localcloud"`),
		"not listed in requires":                        endpoint(`,"url":"","service":"localcloud"`),
		"must start with https://":                      endpoint(`,"url":"file:///"`),
		"needs cloud.region":                            endpoint(`,"url":"https://{region}.invalid"`),
		"its URL must start with https://":              endpoint(`,"url":"http://api.invalid"`),
		"it has no rules":                               endpoint(`,"rules":[]`),
		`method "get" is not one of`:                    endpoint(`,"rules":[{"methods":["get"],"path":"/"}]`),
		"DELETE cannot be a read":                       endpoint(`,"rules":[{"methods":["DELETE"],"path":"/","read":true}]`),
		`"**" is not a plain name`:                      endpoint(`,"rules":[{"methods":["GET"],"path":"/**/x"}]`),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Compile(t.Context(), "tiny", wasm, Options{MaxModuleBytes: 1 << 20})
			_ = wantError(t, err, abi.ErrorFatal, "plugin tiny: ", want)
		})
	}
}

func TestUndeclaredInterfaceIsNotCalled(t *testing.T) {
	m, err := Compile(t.Context(), "tiny", describing(`,"interfaces":["later"],"supports":["later"]`, "model"), Options{})
	must(t, err)
	_, err = m.Open(nil).Model(t.Context(), abi.ModelRequest{})
	_ = wantError(t, err, abi.ErrorFatal, "plugin tiny: model: it does not implement the resource interface")
	must(t, m.Close(t.Context()))
}

// loadTiny loads and calls a module, and returns the cache's entries.
func loadTiny(t *testing.T, dir string) []string {
	t.Helper()
	m, err := Compile(t.Context(), "tiny", describing(""), Options{CacheDir: dir})
	if err != nil {
		t.Error(err)
		return nil
	}
	if _, err := m.Open(nil).Validate(t.Context(), abi.ValidateRequest{}); err != nil {
		t.Error(err)
	}
	if err := m.Close(t.Context()); err != nil {
		t.Error(err)
	}
	entries, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
	return entries
}

func TestCacheIsUsedAndMended(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "cache")
	entries := loadTiny(t, dir)
	if len(entries) == 0 {
		t.Fatal("nothing was cached")
	}
	for _, entry := range entries {
		old := time.Now().Add(-time.Hour)
		must(t, os.Chtimes(entry, old, old))
		loadTiny(t, dir)
		whole, err := os.Stat(entry)
		if err != nil || time.Since(whole.ModTime()) < time.Minute {
			t.Fatalf("a sound entry was made again (%v)", err)
		}
		for _, length := range []int64{0, 9, whole.Size() / 2, whole.Size() - 1} {
			must(t, os.Truncate(entry, length))
			// Loads share nothing but the folder, just as processes would.
			var loads sync.WaitGroup
			for range 4 {
				loads.Go(func() { loadTiny(t, dir) })
			}
			loads.Wait()
			loadTiny(t, dir)
			if info, err := os.Stat(entry); err != nil || info.Size() != whole.Size() {
				t.Fatalf("an entry cut to %d bytes was not mended (%v)", length, err)
			}
		}
	}
}

func TestCacheIsOptional(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	loadTiny(t, filepath.Join(file, "cache"))

	open := t.TempDir()
	must(t, os.Chmod(open, 0o777))
	if entries := loadTiny(t, open); len(entries) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a folder that anyone can write to was used: %q", entries)
	}
}

func TestCacheDropsOnlyItsOwnUnusedEntries(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	for name, age := range map[string]time.Duration{cachePrefix + "old": 2 * cacheLife, cachePrefix + "recent": time.Hour, "other": 2 * cacheLife} {
		must(t, os.MkdirAll(filepath.Join(dir, name), 0o700))
		must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
	}
	loadTiny(t, dir)
	for _, name := range []string{cachePrefix + "old", cachePrefix + "recent", "other"} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err != nil) != strings.HasSuffix(name, "old") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnAddressCannotSteerTheTerminal(t *testing.T) {
	answer := `{"result":{"abi":1,"name":"tiny","version":"1","interfaces":["bootstrap"],"external":"\u001b[2J:443","node_ip":"fe80::1%\u001b[2J"}}`
	m, err := Compile(t.Context(), "tiny", parrot(answer, "describe", "validate", "bootstrap", "endpoint"), Options{})
	must(t, err)
	defer func() { must(t, m.Close(t.Context())) }()
	_, err = m.Open(nil).Endpoint(t.Context(), abi.EndpointRequest{})
	_ = wantError(t, err, abi.ErrorFatal, `"\x1b[2J:443" as a login or an address`)
	_, err = m.Open(nil).Bootstrap(t.Context(), abi.BootstrapRequest{})
	_ = wantError(t, err, abi.ErrorFatal, `"fe80::1%\x1b[2J" as a login or an address`)
}
