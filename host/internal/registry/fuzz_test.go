package registry

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// FuzzReference requires that a provider means the same once it has been stored, that a download
// is pinned by a sound digest or has a tag, and that no error shows a password.
func FuzzReference(f *testing.F) {
	for _, provider := range []string{
		" Azure ", "azure.", "my.WASM ", "~/a", `C:\a.wasm`, "oci:/example.com/a:1", "oci://Example.com:5000/a/b:1", "oci://example.com/a:1@" + signed.String(),
		"https://example.com/a.wasm?x=1#sha256=" + signed.Encoded(), "https://me:hunter2@example.com/a", "oci://me:hunter2@example.com/a",
	} {
		f.Add(provider)
	}
	f.Fuzz(func(t *testing.T, provider string) {
		ref, err := Parse(provider)
		if err != nil {
			if _, rest, _ := strings.Cut(provider, "://"); !strings.Contains(err.Error(), "; ") || strings.HasPrefix(rest, "me:hunter2@") && strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		if again, err := Parse(ref.String()); err != nil || !reflect.DeepEqual(again, ref) || !ref.SameOrigin(provider) || IsName(provider) != (ref.Kind == BuiltIn) {
			t.Fatalf("it is %+v, and once stored %+v, %v", ref, again, err)
		}
		switch ref.Kind {
		case OCI:
			if pinned, err := Parse(ref.At(signed)); err != nil || pinned.Origin() != ref.Origin() || ref.artifact.Reference == "" {
				t.Errorf("it is %+v, and once pinned %+v, %v", ref, pinned, err)
			}
		case HTTPS:
			if !isSHA256(ref.sum) || ref.url.Scheme != "https" || ref.url.User != nil || strings.Contains(ref.url.String(), "#") {
				t.Errorf("it is %s with the sum %s", ref.url, ref.sum)
			}
		}
	})
}

// FuzzLock requires that recording an entry changes nothing else in a lock, or else is refused and changes nothing at all.
func FuzzLock(f *testing.F) {
	sample, err := os.ReadFile("testdata/format-1/" + LockName)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add([]byte(`{"format": 2, "plugins": []}`))
	file := filepath.Join(f.TempDir(), "new.toml")
	decode := func(t *testing.T, text []byte) (members map[string]any) {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
		decoder.UseNumber()
		must(t, decoder.Decode(&members))
		return members
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		must(t, os.WriteFile(LockPath(file), text, 0o600))
		entries, _ := ReadEntries(LockPath(file))
		for _, entry := range entries {
			if ref, err := Parse(entry.Source); err != nil || ref.Remote() && !isSHA256(entry.Module) {
				t.Fatalf("accepted %+v, which pins nothing", entry)
			}
		}
		entry := Entry{Source: "./new.wasm", Name: "new", Version: "1"}
		if err := Record(t.Context(), file, entry); err != nil {
			if !bytes.Equal(read(t, LockPath(file)), text) {
				t.Fatalf("the lock was changed in spite of %v", err)
			}
			return
		}
		if got, err := Locked(file); err != nil || got != entry {
			t.Fatalf("read back %+v, %v", got, err)
		}
		before, after := decode(t, text), decode(t, read(t, LockPath(file)))
		for _, lock := range []map[string]any{before, after} {
			plugins, _ := lock["plugins"].(map[string]any)
			delete(plugins, "new.toml")
		}
		if !reflect.DeepEqual(before, after) {
			t.Errorf("%v became %v", before, after)
		}
	})
}
