//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// The script runs in a real shell, with its two folders moved and a stand-in for systemctl.
func TestFirstBoot(t *testing.T) {
	const key, barred = `ssh-ed25519 AAAA it's $(mine) \n`, "command=\"false\" ssh-ed25519 AAAA\n"
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "authorized_keys"), []byte(barred), 0o600); err != nil {
		t.Fatal(err)
	}
	script := firstBoot(abi.Access{AuthorizedKeys: []string{key}, HostKey: "-----BEGIN\nsecret\n-----END\n", HostPublicKey: "ssh-ed25519 BBBB"})
	cmd := exec.Command("sh", "-c", `systemctl() { echo "$*" >>calls; }`+"\n"+strings.NewReplacer("/root/.ssh", `"$ROOT"`, "/etc/ssh", `"$ROOT"`).Replace(script))
	cmd.Env = append(os.Environ(), "ROOT="+root)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, want := range map[string]string{
		"authorized_keys":          key + "\n" + barred,
		"ssh_host_ed25519_key":     "-----BEGIN\nsecret\n-----END\n",
		"ssh_host_ed25519_key.pub": "ssh-ed25519 BBBB\n",
		"calls":                    "try-reload-or-restart ssh.service\n",
	} {
		got, _ := os.ReadFile(filepath.Join(root, name))
		if info, err := os.Stat(filepath.Join(root, name)); err != nil || string(got) != want || info.Mode().Perm() != 0o600 {
			t.Errorf("%s has %q, and is %v (%v)", name, got, info, err)
		}
	}
}
