package localcloud

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
)

// The parts of a machine's disk, in its folder.
const (
	imageLink = "image" // leads to the shared image
	upperDir  = "disk"  // what the machine has changed
	workDir   = "work"  // overlayfs's own
	dataDir   = "data"  // the folders of dataFolders
	rootDir   = "root"  // a mount point, used only in the machine's namespace
)

// dataFolders of /var/lib bypass the overlay: containerd's own overlays cannot
// sit on one, and etcd needs an fsync that works.
var dataFolders = []string{"containerd", "kubelet", "etcd"}

// makeDisk lays out a new machine's disk, with what makes it this machine.
func makeDisk(dir, image string, machine localapi.Resource, request localapi.Request) error {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // never fails
	var keys strings.Builder
	for _, key := range request.AuthorizedKeys {
		keys.WriteString(strings.TrimSpace(key) + "\n")
	}
	for _, file := range []struct {
		path    string
		mode    fs.FileMode
		content string
	}{
		{"", fs.ModeDir | 0o755, ""},
		{"etc", fs.ModeDir | 0o755, ""},
		{"etc/hostname", 0o644, machine.Name + "\n"},
		{"etc/hosts", 0o644, fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", machine.Address, machine.Name)},
		{"etc/machine-id", 0o444, fmt.Sprintf("%x\n", id)},
		{"etc/ssh", fs.ModeDir | 0o755, ""},
		{"etc/ssh/ssh_host_ed25519_key", 0o600, strings.TrimSpace(request.HostKey) + "\n"},
		{"etc/ssh/sshd_config.d", fs.ModeDir | 0o755, ""},
		{"etc/ssh/sshd_config.d/local.conf", 0o644, "HostKey /etc/ssh/ssh_host_ed25519_key\nPasswordAuthentication no\n"},
		{"root", fs.ModeDir | 0o700, ""},
		{"root/.ssh", fs.ModeDir | 0o700, ""},
		{"root/.ssh/authorized_keys", 0o600, keys.String()},
	} {
		path := filepath.Join(dir, upperDir, file.path)
		var err error
		if file.mode.IsDir() {
			err = os.Mkdir(path, 0o700)
		} else {
			err = os.WriteFile(path, []byte(file.content), 0o600)
		}
		// Set apart, so that the caller's umask has no say.
		if err := errors.Join(err, os.Chmod(path, file.mode.Perm())); err != nil {
			return err
		}
	}
	return os.Symlink(image, filepath.Join(dir, imageLink))
}

// mountDisk mounts the disk of the machine whose folder is the current one.
// With relative paths, no character of that folder's name needs escaping.
func mountDisk() error {
	// A volatile overlay leaves a mark here that forbids the next mount.
	if err := os.RemoveAll(workDir); err != nil {
		return err
	}
	if err := os.Mkdir(workDir, 0o700); err != nil {
		return err
	}
	// Unless it is volatile, an overlay flushes the host's whole file system
	// when it is unmounted.
	options := "lowerdir=" + imageLink + ",upperdir=" + upperDir + ",workdir=" + workDir + ",index=off,volatile"
	if err := mount("overlay", rootDir, 0, options); err != nil {
		return fmt.Errorf("%w; use Linux 5.10 or later, run `sudo modprobe overlay`, and keep SLIPWAY_LOCAL_DIR on ext4, XFS or Btrfs", err)
	}
	for _, name := range dataFolders {
		source, target := filepath.Join(dataDir, name), filepath.Join(rootDir, "var/lib", name)
		if err := errors.Join(os.MkdirAll(source, 0o700), os.MkdirAll(target, 0o700)); err != nil {
			return err
		}
		if err := bind(source, target); err != nil {
			return err
		}
	}
	return nil
}

// mount makes the folder target and mounts a new file system on it.
func mount(fsType, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(fsType, target, fsType, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", fsType, target, err)
	}
	return nil
}

func bind(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("binding %s on %s: %w", source, target, err)
	}
	return nil
}
