package collect

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/bundle"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func describe(uses []Use) string {
	var words []string
	for _, use := range uses {
		words = append(words, use.Image+map[bool]string{true: "!"}[use.Always]+map[bool]string{true: "?"}[use.Guess])
	}
	return strings.Join(words, " ")
}

func TestImagesInObjects(t *testing.T) {
	// "!" marks what is always pulled, and "?" a guess.
	for text, want := range map[string]string{
		"spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: 'a:1'}], initContainers: [{image: 'b:1'}]}}}}}": "a:1 b:1",
		"---\n# nothing\n---\nitems: [{spec: {containers: [{image: 'a:1'}]}}]\n---\nspec: {containers: [{image: 'b:1'}]}":   "a:1 b:1",
		"spec: {containers: [{image: a}, {image: 'h:5/a'}, {image: 'a:latest'}, {image: 'a@sha256:1'}, {name: none}]}":      "a! h:5/a! a:latest! a@sha256:1",
		"spec: {containers: [{image: a, imagePullPolicy: IfNotPresent}, {image: 'b:1', imagePullPolicy: Always}]}":          "a b:1!",
		"spec: {volumes: [{image: {reference: 'data:1'}}, {rbd: {image: 'pool/disk:1'}}]}":                                  "data:1",
		"spec: {nodeSelector: {kubernetes.io/os: windows}, containers: [{image: 'a:1'}]}":                                   "",
		"spec: {image: 'quay.io/p/p:v3', disk: {image: ubuntu}, logo: {image: 'https://h/a:b'}, containers: 3}":             "quay.io/p/p:v3?",
		"{kind: ConfigMap, data: {image: 'a/b:1'}}":                                                                         "",
		"metadata: {annotations: {image: 'a/b:1'}}":                                                                         "",
	} {
		var found Found
		check(t, found.Read([]byte("---\n"+text)))
		if got := describe(found.Uses); got != want {
			t.Errorf("%s\ngives %q, want %q", text, got, want)
		}
	}
}

func TestKubeadmsImagesFromItsSource(t *testing.T) {
	read := func(name, source string) ([]string, error) {
		file, err := os.Create(filepath.Join(t.TempDir(), "source.tar"))
		check(t, err)
		archive := tar.NewWriter(file)
		check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(source))}))
		_, err = io.WriteString(archive, source)
		check(t, errors.Join(err, archive.Close(), file.Close()))
		return readKubeadm(t.Context(), file.Name(), "1.34.3")
	}
	const source = "package constants\nconst (\n// PauseVersion = \"old\"\nPauseVersion = \"3.10\"\nCoreDNSVersion = `v1.12`\nDefaultEtcdVersion = \"3.6.5-0\"\n)"
	for _, name := range []string{constantsFile, "kubernetes/" + constantsFile} {
		got, err := read(name, source)
		if want := "kube-proxy:v1.34.3 coredns/coredns:v1.12 pause:3.10 etcd:3.6.5-0"; err != nil || !strings.HasSuffix(strings.Join(got, " "), want) {
			t.Errorf("got %q and %v, want it to end with %s", got, err, want)
		}
	}
	if got, err := read(constantsFile, strings.Replace(source, "`v1.12`", "newest()", 1)); err == nil || !strings.Contains(err.Error(), "make the bundle on Linux") {
		t.Errorf("a source of another shape gave %q and %v", got, err)
	}
}

// Runs add files, and fail, are abandoned or finish at random. The bundle must always be what the last finished run left.
func TestABundleChangesOnlyWhenFinished(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 8 {
		dir := filepath.Join(t.TempDir(), "bundle")
		held, published := map[string]string{}, map[string]string{}
		for range 8 {
			folder, err := Open(dir)
			check(t, err)
			for range random.IntN(4) {
				name, content := fmt.Sprint("../", random.IntN(4)), fmt.Sprint(random.IntN(3))
				entry := bundle.File{Kind: bundle.Chart, Name: name, Version: "1+/", SHA256: hashOf(content)}
				broken, filled := random.IntN(4) == 0, false
				err := folder.Add(entry, func(create func() (io.Writer, error)) error {
					for _, text := range []string{"a first attempt", content + map[bool]string{true: "x"}[broken]} {
						file, err := create()
						check(t, err)
						_, _ = io.WriteString(file, text)
					}
					filled = true
					return nil
				})
				if filled == (held[name] == content) || (err != nil) != (filled && broken) {
					t.Fatalf("%s was %q and is to be %q: filled is %v, with %v", name, held[name], content, filled, err)
				} else if err == nil {
					held[name] = content
				}
			}
			if random.IntN(2) == 0 {
				_, err := folder.Finish()
				check(t, err)
				published = maps.Clone(held)
			}
			folder.Close()
			if got := contentOf(t, dir); !maps.Equal(got, published) {
				t.Fatalf("the bundle has %v, want %v", got, published)
			}
		}
	}
}

func hashOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func contentOf(t *testing.T, dir string) map[string]string {
	content := map[string]string{}
	manifest, err := bundle.Read(dir)
	if err != nil {
		if !strings.Contains(err.Error(), "is unfinished") {
			t.Fatal(err)
		}
		return content
	}
	for i, f := range manifest.Files {
		data, err := os.ReadFile(filepath.Join(dir, f.Path))
		check(t, err)
		if content[f.Name] = string(data); hashOf(string(data)) != f.SHA256 || slices.IndexFunc(manifest.Files, func(g bundle.File) bool { return g.Name == f.Name }) != i {
			t.Errorf("%v is damaged, or listed twice", f)
		}
	}
	return content
}
