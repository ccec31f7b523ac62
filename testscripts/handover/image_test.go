//go:build e2e && linux

package handover

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content/oci"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/slipway/slipway/internal/testregistry"
)

const password = `p'"$(x):@/`

func TestE2EImage(t *testing.T) {
	u, registry := newUser(t, t.TempDir()), testregistry.Start(t, "me", password)
	name := registry + "/platform/slipway:v1"
	var asked atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	u.write("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	u.fails("fleet image --program /bin/sh "+name, "/bin/sh is linked dynamically", "--program")
	u.fails("fleet image "+name, "wants a login", "docker login "+registry)
	u.write(".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry, base64.StdEncoding.EncodeToString([]byte("me:"+password))))
	pinned := u.run("fleet image --ca-file ca.crt "+name, name+"@sha256:")
	_, digest, _ := strings.Cut(pinned, "@")

	t.Log("Another user, with a copy of the program, gets the same image in an archive.")
	other := newUser(t, t.TempDir())
	other.write("copy", (&user{T: t}).read(u.program))
	same(t, other.run("fleet image --program copy --archive image.tar --ca-file "+filepath.Join(u.dir, "ca.crt")+" "+name), pinned)
	archive, err := oci.NewFromTar(t.Context(), filepath.Join(other.dir, "image.tar"))
	check(t, err)
	unpacked, err := oci.New(t.TempDir())
	check(t, err)
	copied, err := oras.Copy(t.Context(), archive, "v1", unpacked, "v1", oras.DefaultCopyOptions)
	check(t, err)
	same(t, copied.Digest.String(), digest)

	root := pull(t, name, digest)
	// As in the pod: not root, with nothing but the image, and writing only where it has volumes.
	inside := func(args ...string) string {
		t.Helper()
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = "/home/slipway", []string{"HOME=/home/slipway", "XDG_CACHE_HOME=/var/cache/slipway"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	const cli, agent = "/usr/local/bin/slipway", "/usr/local/bin/slipway-node"
	inside(cli, "init", "hetzner")
	holds(t, inside(cli, "validate"), "is valid")

	t.Log("The agent does what a hosted CCM's containers ask of it. The system's roots have the CA that was added.")
	check(t, os.Mkdir(filepath.Join(root, "proc"), 0o755))
	check(t, os.Mkdir(filepath.Join(root, "proc", "self"), 0o755))
	check(t, os.Symlink(agent, filepath.Join(root, "proc", "self", "exe"))) // a container has the real one
	inside(agent, "copy", "/tmp/slipway-node")
	holds(t, inside("/tmp/slipway-node", "await", server.URL, "/etc/ssl/certs/ca-certificates.crt", cli, "--version"), "waiting for the API server", "slipway version")
}

// pull fetches an image with oras, has go-containerregistry check and flatten it, and returns the folder that tar unpacks it to.
func pull(t *testing.T, name, digest string) string {
	repo, err := remote.NewRepository(name)
	check(t, err)
	repo.PlainHTTP, repo.Client = true, &auth.Client{Credential: auth.StaticCredential(repo.Reference.Registry, auth.Credential{Username: "me", Password: password})}
	dir, root := t.TempDir(), t.TempDir()
	store, err := oci.New(dir)
	check(t, err)
	pulled, err := oras.Copy(t.Context(), repo, repo.Reference.Reference, store, "pulled", oras.DefaultCopyOptions)
	check(t, err)
	same(t, pulled.Digest.String(), digest)

	all, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	hash, err := v1.NewHash(digest)
	check(t, err)
	index, err := all.ImageIndex(hash)
	check(t, err)
	check(t, validate.Index(index))
	manifests, err := index.IndexManifest()
	check(t, err)
	image, err := index.Image(manifests.Manifests[0].Digest)
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	same(t, fmt.Sprint(config.OS, "/", config.Architecture, " ", config.Config.User, config.Config.Entrypoint), "linux/"+runtime.GOARCH+" 65532:65532[/usr/local/bin/slipway]")

	tar := exec.Command("tar", "-xpC", root)
	tar.Stdin = mutate.Extract(image)
	if out, err := tar.CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	check(t, os.Chmod(root, 0o755))
	return root
}
