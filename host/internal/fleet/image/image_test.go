package image

import (
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"encoding/pem"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/testregistry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(programs ...Program) Contents {
	return Contents{Programs: programs, Agent: func(arch string) ([]byte, error) { return []byte("agent for " + arch), nil }}
}

var amd64, arm64 = Program{"amd64", []byte("one")}, Program{"arm64", []byte("two")}

func TestTheDigestFollowsTheContentsAlone(t *testing.T) {
	digest := must(Build(sample(amd64, arm64))).Digest()
	if again := must(Build(sample(arm64, amd64))).Digest(); again != digest {
		t.Errorf("the order of the programs made %s into %s", digest, again)
	}
	withCA := sample(amd64, arm64)
	withCA.CAs = []byte("more")
	for _, other := range []Contents{sample(amd64), sample(amd64, Program{"arm64", []byte("three")}), withCA} {
		if must(Build(other)).Digest() == digest {
			t.Errorf("%q and %q give the same digest", other.Programs, other.CAs)
		}
	}
	if _, err := Build(sample(amd64, arm64, amd64)); err == nil || !strings.Contains(err.Error(), "two of the programs are for amd64") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyWhatTheRegistryLacksIsPushed(t *testing.T) {
	uploads := make(chan string, 100)
	host := testregistry.Emulate(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				uploads <- r.URL.Path
			}
			next.ServeHTTP(w, r)
		})
	})
	built, to := must(Build(sample(amd64, arm64))), must(ParseName(host+"/team/slipway:v1"))
	// The two architectures share a layer, and a second push only sets the tag.
	for _, want := range []int{10, 1} {
		if err := built.Push(t.Context(), to, false); err != nil || len(uploads) != want {
			t.Fatalf("got %d uploads, want %d: %v", len(uploads), want, err)
		}
		for range want {
			<-uploads
		}
	}
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		"docker.io/me/slipway:v1": "",
		"[::1]:5000/slipway:v1":   "",
		"me/slipway:v1":           "names no registry",
		"example.com/slipway":     "has no tag",
		"example.com/slipway:v1@sha256:" + strings.Repeat("0", 64): "has a digest",
		"https://me:hunter2@example.com/slipway:v1":                "not the name of an image",
	} {
		got, err := ParseName(text)
		if want == "" && (err != nil || got.String() != text) || want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func program(change func(*elf.Header64, *elf.Prog64)) []byte {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Filesz: 120}
	change(&header, &segment)
	return must(binary.Append(must(binary.Append(nil, binary.LittleEndian, header)), binary.LittleEndian, segment))
}

func TestOnlyAStaticLinuxBuildOfTheCLIIsTaken(t *testing.T) {
	for want, data := range map[string][]byte{
		"amd64":                            program(func(*elf.Header64, *elf.Prog64) {}),
		"arm64":                            program(func(h *elf.Header64, _ *elf.Prog64) { h.Machine = uint16(elf.EM_AARCH64) }),
		"is for RISCV":                     program(func(h *elf.Header64, _ *elf.Prog64) { h.Machine = uint16(elf.EM_RISCV) }),
		"is not a whole program for Linux": program(func(h *elf.Header64, _ *elf.Prog64) { h.Ident[elf.EI_OSABI] = byte(elf.ELFOSABI_FREEBSD) }),
		"is linked dynamically":            program(func(_ *elf.Header64, p *elf.Prog64) { p.Type = uint32(elf.PT_INTERP) }),
		"is cut short":                     program(func(_ *elf.Header64, p *elf.Prog64) { p.Filesz++ }),
		"is not a whole program":           []byte("#!/bin/sh\n"),
	} {
		got, err := staticArch(data)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if err := checkBuild(must(os.ReadFile(must(os.Executable())))); err == nil || !strings.Contains(err.Error(), "not Slipway's CLI") {
		t.Errorf("this test's own program gives %v", err)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		damaged := program(func(*elf.Header64, *elf.Prog64) {})
		damaged[r.IntN(len(damaged))] = byte(r.Uint32())
		if arch, err := staticArch(damaged); (err == nil) != slices.Contains([]string{"amd64", "arm64"}, arch) {
			t.Fatalf("%x gives %q and %v", damaged, arch, err)
		}
	}
}

func TestCAs(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if got, err := ReadCAs(slices.Concat([]byte("a note\n"), own)); err != nil || !bytes.Equal(got, own) {
		t.Errorf("got %s: %v", got, err)
	}
	for _, text := range [][]byte{nil, slices.Concat(own, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")}))} {
		if _, err := ReadCAs(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
	var names []string
	for block, rest := pem.Decode(roots()); block != nil; block, rest = pem.Decode(rest) {
		names = append(names, must(x509.ParseCertificate(block.Bytes)).Subject.CommonName)
	}
	for _, root := range []string{"ISRG Root X1", "Amazon Root CA 1", "GTS Root R1", "DigiCert Global Root G2"} {
		if !slices.Contains(names, root) {
			t.Errorf("the %d roots lack %s", len(names), root)
		}
	}
}
