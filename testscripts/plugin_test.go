//go:build unix

package testscripts

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/testmodule"
	"github.com/slipway/slipway/internal/testregistry"
)

func init() {
	commands["module"], commands["store"], commands["expand"] = command(2, module), command(1, storeCommand), command(1, expand)
}

// module FILE FROM writes a plugin, and sets $SHA256. FROM is a built-in one's name, or a .json file with a manifest.
func module(ts *testscript.TestScript, args []string) {
	var wasm []byte
	if strings.HasSuffix(args[1], ".json") {
		wasm = testmodule.Parrot(`{"result":`+ts.ReadFile(args[1])+`}`, abi.ExportDescribe, abi.ExportValidate, abi.ExportBootstrap, abi.ExportEndpoint, abi.ExportCCM)
	} else {
		var err error
		wasm, err = builtin.Plugin(args[1])
		ts.Check(err)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), wasm, 0o644))
	ts.Setenv("SHA256", fmt.Sprintf("%x", sha256.Sum256(wasm)))
}

// expand FILE… fills the script's variables into files.
func expand(ts *testscript.TestScript, args []string) {
	for _, file := range args {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o644))
	}
}

// store is a registry and a web server that can be made to go wrong.
type store struct {
	mu       sync.Mutex
	fault    string
	requests []string
	keys     map[string]*ecdsa.PrivateKey
}

var stores sync.Map

// store start                       serves a registry at $STORE, and the script's files at $WEB, whose CA it writes to web.crt.
// store fault none|change|cut       changes a byte of each module that is served, or ends it half way.
// store key FILE                    makes a key, and writes its public half.
// store sign FILE NAME DIGEST CLAIM files under an artifact a classic cosign signature that is about the digest CLAIM.
// store requests                    prints the requests since the last call.
func storeCommand(ts *testscript.TestScript, args []string) {
	found, _ := stores.LoadOrStore(ts, &store{keys: map[string]*ecdsa.PrivateKey{}})
	s := found.(*store)
	switch args[0] {
	case "start":
		ts.Setenv("STORE", testregistry.Emulate(cleaner{ts}, s.wrap))
		web := httptest.NewTLSServer(s.wrap(http.FileServer(http.Dir(ts.MkAbs(".")))))
		ts.Defer(web.Close)
		ts.Setenv("WEB", web.URL)
		writePEM(ts, "web.crt", "CERTIFICATE", web.Certificate().Raw)
	case "key":
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		ts.Check(err)
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		ts.Check(err)
		s.keys[args[1]] = key
		writePEM(ts, args[1], "PUBLIC KEY", public)
	case "sign":
		sign(ts, s.keys[args[1]], args[2], args[3], args[4])
	case "fault":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fault = args[1]
	case "requests":
		s.mu.Lock()
		defer s.mu.Unlock()
		_, _ = fmt.Fprint(ts.Stdout(), strings.Join(s.requests, ""))
		s.requests = nil
	default:
		ts.Fatalf("no such subcommand")
	}
}

type cleaner struct{ *testscript.TestScript }

func (c cleaner) Cleanup(f func()) { c.Defer(f) }

func writePEM(ts *testscript.TestScript, file, kind string, der []byte) {
	ts.Check(os.WriteFile(ts.MkAbs(file), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o644))
}

func (s *store) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path+"\n")
		fault := s.fault
		s.mu.Unlock()
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		body := reply.Body.Bytes()
		if isModule := strings.HasPrefix(string(body), "\x00asm"); isModule && fault == "change" {
			body[len(body)/2]++
		} else if isModule && fault == "cut" {
			body = body[:len(body)/2]
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	})
}

func sign(ts *testscript.TestScript, key *ecdsa.PrivateKey, name, digest, claim string) {
	payload := fmt.Appendf(nil, `{"critical":{"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"}}`, claim)
	sum := sha256.Sum256(payload)
	signature, err := ecdsa.SignASN1(rand.Reader, key, sum[:])
	ts.Check(err)
	repo, err := remote.NewRepository(ts.Getenv("STORE") + "/" + name)
	ts.Check(err)
	repo.PlainHTTP = true
	ctx := context.Background()
	layer, err := oras.PushBytes(ctx, repo, "application/vnd.dev.cosign.simplesigning.v1+json", payload)
	ts.Check(err)
	layer.Annotations = map[string]string{"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(signature)}
	manifest, err := oras.PackManifest(ctx, repo, oras.PackManifestVersion1_0, v1.MediaTypeImageConfig, oras.PackManifestOptions{Layers: []v1.Descriptor{layer}})
	ts.Check(err)
	ts.Check(repo.Tag(ctx, manifest, strings.Replace(digest, ":", "-", 1)+".sig"))
}
