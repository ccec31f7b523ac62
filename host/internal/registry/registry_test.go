package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	emulator "github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/slipway/slipway/abi"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return text
}

// signed is the artifact that the sample lock names, and that cosign 3.0.4 made bundle.json for.
const signed = digest.Digest("sha256:344e88a4c27e0080d72dbf1a9f7e74fda01f27d0caf8ec64d268743cea1690d9")

// acme is the manifest that the sample lock was written for.
func acme() abi.Manifest {
	return abi.Manifest{
		Interfaces: []abi.Interface{abi.InterfaceBootstrap, abi.InterfaceCCM}, Machines: abi.MachinesExisting, Requires: []abi.Feature{abi.FeatureLocalCloud},
		Config:     []abi.ConfigKey{{Name: "region", Type: abi.TypeString, Default: json.RawMessage(`"eu"`)}, {Name: "notes", Type: abi.TypeFile}, {Name: "token_file", Type: abi.TypeSecretFile}},
		PoolConfig: []abi.ConfigKey{{Name: "user_data", Type: abi.TypeFile}},
		Permissions: abi.Permissions{
			Credentials: []abi.Credential{{Name: "token", Scheme: abi.SchemeBearer, FileKey: "token_file", Env: []string{"ACME_TOKEN"}, Help: "ask"}},
			Endpoints: []abi.Endpoint{{
				Name: "api", URL: "https://api.{region}.example.com", URLEnv: "ACME_URL", Credential: "token", Rate: &abi.Rate{Burst: 1},
				Rules: []abi.Rule{{Methods: []string{"GET", "POST"}, Path: "/servers"}, {Methods: []string{"POST"}, Path: "/search", Read: true}},
			}},
		},
	}
}

func grows(m abi.Manifest, earlier *Grant) bool {
	return slices.ContainsFunc(Wanted(m).Permissions(earlier, nil), func(p Permission) bool { return p.New })
}

// The samples stand for locks that users have committed. Never edit one: add a folder for a new format.
func TestEveryFormatOfTheLockStillGrantsWhatItDid(t *testing.T) {
	key, err := ParseKey(read(t, "testdata/cosign.pub"))
	must(t, err)
	for format := 1; format <= lockFormat; format++ {
		entry, err := Locked(fmt.Sprintf("testdata/format-%d/cluster.toml", format))
		must(t, err)
		if entry.Name != "acme" || entry.Version != "1.2.0" || entry.Digest != signed || entry.Module == "" || entry.Signer != key.Fingerprint() {
			t.Errorf("format %d gives %+v", format, entry)
		}
		if got, want := entry.Granted.Permissions(nil, nil), Wanted(acme()).Permissions(nil, nil); grows(acme(), entry.Granted) || !slices.Equal(got, want) {
			t.Errorf("format %d grants\n%v, want\n%v", format, got, want)
		}
	}
}

// A member that the ABI gains is covered too, until it is listed here as harmless.
func TestAChangeToAnyMemberNeedsANewGrant(t *testing.T) {
	harmless := []string{"Help", "Rate", "Serial"}
	for _, part := range []func(*abi.Manifest) any{
		func(m *abi.Manifest) any { return &m.Permissions.Credentials[0] },
		func(m *abi.Manifest) any { return &m.Permissions.Endpoints[0] },
		func(m *abi.Manifest) any { return &m.Permissions.Endpoints[0].Rules[0] },
	} {
		for field := range reflect.TypeOf(part(new(acme()))).Elem().Fields() {
			m := acme()
			value := reflect.ValueOf(part(&m)).Elem().FieldByIndex(field.Index)
			switch value.Kind() {
			case reflect.String:
				value.SetString(value.String() + "x")
			case reflect.Bool:
				value.SetBool(!value.Bool())
			case reflect.Pointer:
				value.Set(reflect.New(value.Type().Elem()))
			default:
				value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
			}
			// A rule's own members are tried by themselves.
			if want := !slices.Contains(harmless, field.Name); field.Name != "Rules" && grows(m, Wanted(acme())) != want {
				t.Errorf("a change to %s of %T: growth is %t", field.Name, part(&m), !want)
			}
		}
	}
}

func TestGrowthOutsideThePermissionsCounts(t *testing.T) {
	for name, shrink := range map[string]func(*abi.Manifest){
		"a secret file becomes readable": func(m *abi.Manifest) { m.Config[1].Type = abi.TypeSecretFile },
		"a pool's file":                  func(m *abi.Manifest) { m.PoolConfig = nil },
		"a feature":                      func(m *abi.Manifest) { m.Requires = nil },
		"credentials in the cluster":     func(m *abi.Manifest) { m.Interfaces = m.Interfaces[:1] },
		"root on machines":               func(m *abi.Manifest) { m.Interfaces = m.Interfaces[1:] },
		"a method":                       func(m *abi.Manifest) { m.Permissions.Endpoints[0].Rules[0].Methods = []string{"GET"} },
	} {
		less := acme()
		shrink(&less)
		if !grows(acme(), Wanted(less)) || grows(less, Wanted(acme())) {
			t.Errorf("%s: gaining it must be growth, and losing it must not", name)
		}
	}
}

func TestInstallsSideBySideLoseNothing(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, LockName), []byte(`{"format": 1, "plugins": {"later.toml": {"unheard_of": true}}}`), 0o644))
	file := func(i int) string { return filepath.Join(dir, fmt.Sprint(i, ".toml")) }
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if err := Record(t.Context(), file(i), Entry{Source: "./p.wasm", Version: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for i := range 8 {
		if entry, err := Locked(file(i)); err != nil || entry.Version != fmt.Sprint(i) {
			t.Errorf("%d: got %+v, %v", i, entry, err)
		}
	}
	if text := read(t, filepath.Join(dir, LockName)); !bytes.Contains(text, []byte("unheard_of")) {
		t.Errorf("another file's entry was changed:\n%s", text)
	}
}

func TestAnInstallThatIsStoppedBeforeItsTurnWritesNothing(t *testing.T) {
	dir := t.TempDir()
	other := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := other.Lock(); err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Record(ctx, filepath.Join(dir, "cluster.toml"), Entry{Source: "./p.wasm"})
	if _, missing := os.Stat(filepath.Join(dir, LockName)); !errors.Is(err, context.Canceled) || missing == nil {
		t.Errorf("it gave %v, and the lock %v", err, missing)
	}
}

func TestALockThatWouldPinNothingIsDamaged(t *testing.T) {
	other := digest.FromString("other")
	for _, entry := range []Entry{
		{Source: "oci://example.com/a:1", Pin: Pin{Module: signed}},
		{Source: "oci://example.com/a:1", Pin: Pin{Digest: signed, Module: "sha256:../../x"}},
		{Source: "oci://example.com/a@" + other.String(), Pin: Pin{Digest: signed, Module: signed}},
		{Source: "https://example.com/a#sha256=" + other.Encoded(), Pin: Pin{Module: signed}},
	} {
		file := filepath.Join(t.TempDir(), "cluster.toml")
		must(t, Record(t.Context(), file, entry))
		if _, err := Locked(file); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("%+v gives %v", entry, err)
		}
	}
}

func TestOrigins(t *testing.T) {
	sum := "#sha256=" + strings.ToUpper(signed.Encoded())
	for provider, want := range map[string]string{
		"Acme": "", "azure.": "", "a.WASM": "file", "./a.wasm": "file", `C:\a.wasm`: "file", "~/a": "file",
		"oci://Example.com:5000/a/b:1":               "oci://example.com:5000/a/b",
		"oci://example.com/a/b:1@" + signed.String(): "oci://example.com/a/b",
		"https://example.com/v1/a.wasm?x=1" + sum:    "https://example.com",
	} {
		if ref, err := Parse(provider); err != nil || ref.Origin() != want {
			t.Errorf("%s has the origin %q (%v), want %q", provider, ref.Origin(), err, want)
		}
	}
	for _, provider := range []string{"https://me:hunter2@example.com/a" + sum, "oci://me:hunter2@example.com/a:1", "ftp://me:hunter2@example.com/a", "https://example.com/a#sha256=00", "oci:/example.com/a:1"} {
		if _, err := Parse(provider); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", provider, err)
		}
	}
}

func TestABundleCountsOnlyForItsOwnArtifactAndAsItWasSigned(t *testing.T) {
	key, err := ParseKey(read(t, "testdata/cosign.pub"))
	must(t, err)
	text, other := read(t, "testdata/bundle.json"), digest.FromString("other")
	if !key.signedBundle(text, signed) || key.signedBundle(text, other) {
		t.Fatal("the bundle must fit its own digest, and no other")
	}
	var bundle struct{ DSSEEnvelope struct{ Payload []byte } }
	must(t, json.Unmarshal(text, &bundle))
	was, _ := json.Marshal(bundle.DSSEEnvelope.Payload)
	now, _ := json.Marshal(bytes.ReplaceAll(bundle.DSSEEnvelope.Payload, []byte(signed.Encoded()), []byte(other.Encoded())))
	if forged := bytes.Replace(text, was, now, 1); bytes.Equal(forged, text) || key.signedBundle(forged, other) {
		t.Error("a statement that was changed after it was signed must not count")
	}
}

// docker-registry, which the real cosign is tested with, has no referrers API.
func TestASignatureIsFoundThroughTheReferrersAPI(t *testing.T) {
	server := httptest.NewServer(emulator.New(emulator.WithReferrersSupport(true), emulator.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repo, err := remote.NewRepository(server.Listener.Addr().String() + "/acme")
	must(t, err)
	repo.PlainHTTP = true
	must(t, repo.SetReferrersCapability(true))
	key, err := ParseKey(read(t, "testdata/cosign.pub"))
	must(t, err)
	const kind = bundleTypes + ".v0.3+json"
	layer, err := oras.PushBytes(t.Context(), repo, kind, read(t, "testdata/bundle.json"))
	must(t, err)
	for subject, want := range map[digest.Digest]bool{signed: true, digest.FromString("other"): false} {
		about := v1.Descriptor{MediaType: v1.MediaTypeImageManifest, Digest: subject, Size: 1}
		_, err = oras.PackManifest(t.Context(), repo, oras.PackManifestVersion1_1, kind, oras.PackManifestOptions{Subject: &about, Layers: []v1.Descriptor{layer}})
		must(t, err)
		if err := key.verify(t.Context(), repo, about); (err == nil) != want || !want && !strings.Contains(err.Error(), "only 1 ") {
			t.Errorf("attached to %s it gives %v", subject, err)
		}
	}
}
