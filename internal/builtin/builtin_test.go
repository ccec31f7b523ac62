package builtin

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEveryPluginIsBuiltIn(t *testing.T) {
	entries, err := os.ReadDir("../../plugins")
	if err != nil {
		t.Fatal(err)
	}
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		}
	}
	if !slices.Equal(Names(), folders) {
		t.Errorf("gobuild.Plugins is %q, and plugins/ holds %q", Names(), folders)
	}
	for _, name := range Names() {
		if wasm, err := Plugin(name); !bytes.HasPrefix(wasm, []byte("\x00asm")) {
			t.Errorf("%s is no module: %v", name, err)
		} else if len(wasm) > 6_000_000 {
			t.Errorf("%s has %d bytes, which is over 6 MB", name, len(wasm))
		}
	}
}

func TestStampsDiffer(t *testing.T) {
	seen := map[string]string{}
	for _, name := range Names() {
		stamp, err := Stamp(name)
		if other := seen[string(stamp)]; err != nil || other != "" {
			t.Errorf("%s has the stamp of %q: %v", name, other, err)
		}
		seen[string(stamp)] = name
	}
}

func TestAgentsAreStatic(t *testing.T) {
	for goarch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		agent, err := Agent(goarch)
		if err != nil {
			t.Fatal(err)
		}
		file, err := elf.NewFile(bytes.NewReader(agent))
		if err != nil {
			t.Fatal(err)
		}
		if file.Machine != machine || file.Section(".interp") != nil || file.Section(".symtab") != nil {
			t.Errorf("the %s agent is for %s, or is not static and stripped", goarch, file.Machine)
		}
	}
}

func TestUnknownNamesListTheKnown(t *testing.T) {
	if _, err := Plugin("../cmd/slipway"); err == nil || !strings.Contains(err.Error(), "local") {
		t.Errorf("got %v", err)
	}
	if _, err := Agent("riscv64"); err == nil || !strings.Contains(err.Error(), "amd64, arm64") {
		t.Errorf("got %v", err)
	}
}
