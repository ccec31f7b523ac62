package oci

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/slipway/slipway/internal/testregistry"
)

func TestMain(m *testing.M) {
	// The user's own logins stay out of it.
	for _, name := range []string{"HELM_REGISTRY_CONFIG", "DOCKER_CONFIG"} {
		_ = os.Setenv(name, "/nonexistent")
	}
	os.Exit(m.Run())
}

func TestNamesAreContainerds(t *testing.T) {
	sum := digest.FromString("").String()
	for name, want := range map[string]string{
		"nginx":                        "docker.io/library/nginx:latest",
		"team/app:1":                   "docker.io/team/app:1",
		"index.docker.io/nginx:1":      "docker.io/library/nginx:1",
		"localhost/app":                "localhost/app:latest",
		"host.example:5000/a/b":        "host.example:5000/a/b:latest",
		"quay.io/cilium/one:v1@" + sum: "quay.io/cilium/one@" + sum,
	} {
		if image, err := ParseImage(name); err != nil || image.String() != want {
			t.Errorf("%s is %s (%v), want %s", name, image, err, want)
		}
	}
	for _, name := range []string{"", "Nginx", "a b", "https://host/a", "a@sha256:12"} {
		if image, err := ParseImage(name); err == nil {
			t.Errorf("%q passes as %s", name, image)
		}
	}
}

func export(t *testing.T, c *Client, name, arch string) ([]byte, error) {
	t.Helper()
	image, err := ParseImage(name)
	if err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer
	err = c.Export(t.Context(), image, arch, func() (io.Writer, error) {
		archive.Reset()
		return &archive, nil
	})
	return archive.Bytes(), err
}

// wantImage follows an archive from its index to its layer, which must have the text.
func wantImage(t *testing.T, c *Client, name, arch, text string) []byte {
	t.Helper()
	archive, err := export(t, c, name, arch)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	reader := tar.NewReader(bytes.NewReader(archive))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		files[header.Name], _ = io.ReadAll(reader)
	}
	blob := func(d v1.Descriptor) []byte {
		data := files["blobs/sha256/"+d.Digest.Encoded()]
		if digest.FromBytes(data) != d.Digest || int64(len(data)) != d.Size {
			t.Fatalf("the archive of %s lacks %v", name, d)
		}
		return data
	}
	var index v1.Index
	var manifest v1.Manifest
	if json.Unmarshal(files["index.json"], &index) != nil || len(index.Manifests) != 1 || json.Unmarshal(blob(index.Manifests[0]), &manifest) != nil {
		t.Fatalf("the index of %s is %s", name, files["index.json"])
	}
	blob(manifest.Config)
	if got := index.Manifests[0].Annotations["io.containerd.image.name"]; got != name || !bytes.Contains(blob(manifest.Layers[0]), []byte(text)) || len(files) != 5 {
		t.Errorf("%s is named %s, and should hold %q and no more: %q", name, got, text, files)
	}
	return archive
}

func wantRefusal(t *testing.T, c *Client, name, arch, text string) error {
	t.Helper()
	_, err := export(t, c, name, arch)
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("%s gives %v, want an error with %q", name, err, text)
	}
	return err
}

func TestOneArchitectureIsExported(t *testing.T) {
	host, c := testregistry.Emulate(t, nil), &Client{}
	index := testregistry.PushImage(t, host+"/many:1", "386", "arm64", "amd64")
	testregistry.PushImage(t, host+"/one:1", "arm64")
	testregistry.PushImage(t, host+"/old:1", "386", "arm")
	testregistry.PushChart(t, host+"/chart:1", []byte("chart"))

	if !bytes.Equal(wantImage(t, c, host+"/many:1", "amd64", "for amd64"), wantImage(t, &Client{}, host+"/many:1", "amd64", "for amd64")) {
		t.Error("one image gave two archives")
	}
	wantImage(t, c, host+"/many@"+index, "arm64", "for arm64")
	wantImage(t, c, host+"/one:1", "arm64", "for arm64")
	for name, has := range map[string]string{"/one:1": "only for linux/arm64;", "/old:1": "only for linux/386, linux/arm;"} {
		if err := wantRefusal(t, c, host+name, "amd64", has); !errors.Is(err, ErrArchitecture) {
			t.Errorf("%v is not ErrArchitecture", err)
		}
	}
	_ = wantRefusal(t, c, host+"/chart:1", "amd64", "no container image")
	_ = wantRefusal(t, c, host+"/many:2", "amd64", "does not have it")
}

func TestMirrorsComeFirstAndInOrder(t *testing.T) {
	host, mirror := testregistry.Emulate(t, nil), testregistry.Emulate(t, nil)
	for _, name := range []string{host + "/a:1", host + "/b:1", host + "/c:1", mirror + "/first/a:1", mirror + "/a:1", mirror + "/b:1"} {
		testregistry.PushImage(t, name, "amd64")
	}
	c := &Client{Registries: map[string]Registry{host: {Mirrors: []string{"http://" + mirror + "/first", "http://" + mirror}}}}
	wantImage(t, c, host+"/a:1", "amd64", mirror+"/first/a:1")
	wantImage(t, c, host+"/b:1", "amd64", mirror+"/b:1")
	wantImage(t, c, host+"/c:1", "amd64", host+"/c:1")
	_ = wantRefusal(t, c, host+"/d:1", "amd64", mirror+" does not have it")
}

func TestASpoiltLayerIsFetchedAgain(t *testing.T) {
	var spoil atomic.Pointer[func([]byte) []byte]
	var times atomic.Int32
	host := testregistry.Emulate(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/blobs/") {
				next.ServeHTTP(w, r)
				return
			}
			reply := httptest.NewRecorder()
			next.ServeHTTP(reply, r)
			body := reply.Body.Bytes()
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			if bytes.Contains(body, []byte("about")) && times.Add(-1) >= 0 {
				body = (*spoil.Load())(body)
			}
			_, _ = w.Write(body)
		})
	})
	testregistry.PushImage(t, host+"/a:1", "amd64")
	for _, how := range []func([]byte) []byte{func(b []byte) []byte { return b[:600] }, bytes.ToUpper} {
		spoil.Store(&how)
		times.Store(2)
		wantImage(t, &Client{}, host+"/a:1", "amd64", "for amd64")
		times.Store(3)
		_ = wantRefusal(t, &Client{}, host+"/a:1", "amd64", "cut off, or is not what the manifest says")
	}
}

func TestLogins(t *testing.T) {
	const password = "p'\"$(x){{y}}:@/"
	for _, scheme := range []string{"Basic", "Bearer"} {
		var locked atomic.Bool
		host := testregistry.Emulate(t, func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				user, got, _ := r.BasicAuth()
				known := user == "me" && got == password
				switch {
				case r.URL.Path == "/token" && known && r.URL.Query().Get("scope") == "repository:a:pull":
					_, _ = io.WriteString(w, `{"token": "granted"}`)
				case !locked.Load(), scheme == "Basic" && known, r.Header.Get("Authorization") == "Bearer granted":
					next.ServeHTTP(w, r)
				default:
					w.Header().Set("WWW-Authenticate", scheme+` realm="http://`+r.Host+`/token",service="test"`)
					w.WriteHeader(http.StatusUnauthorized)
				}
			})
		})
		name := host + "/a:1"
		testregistry.PushImage(t, name, "amd64")
		with := func(password string, err error) *Client {
			return &Client{Registries: map[string]Registry{host: {Login: func() (string, string, error) { return "me", password, err }}}}
		}
		unset := with("", errors.New("the variable is not set"))
		wantImage(t, unset, name, "amd64", name)

		locked.Store(true)
		_ = wantRefusal(t, unset, name, "amd64", "the variable is not set")
		_ = wantRefusal(t, &Client{}, name, "amd64", `wants a login`)
		_ = wantRefusal(t, with("wrong", nil), name, "amd64", `[registries."`+host+`"]`)
		wantImage(t, with(password, nil), name, "amd64", name)

		file := filepath.Join(t.TempDir(), "config.json")
		for variable, value := range map[string]string{"DOCKER_CONFIG": filepath.Dir(file), "HELM_REGISTRY_CONFIG": file} {
			t.Run(scheme+" "+variable, func(t *testing.T) {
				t.Setenv(variable, value)
				save := func(login string) {
					if err := os.WriteFile(file, fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(login))), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				save("me:" + password)
				wantImage(t, &Client{}, name, "amd64", name)
				save("canary")
				if err := wantRefusal(t, &Client{}, name, "amd64", "cannot be read from "+file); strings.Contains(err.Error(), "canary") {
					t.Errorf("the error shows the login: %v", err)
				}
			})
		}
	}
}
