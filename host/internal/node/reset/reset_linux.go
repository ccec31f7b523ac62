package reset

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/host/internal/node/footprint"
)

const (
	// commandPatience ends a command that waits for what is gone, as a pod network's may for the API server.
	commandPatience = 2 * time.Minute
	runcRoot        = "--root=/run/containerd/runc/k8s.io"
)

// Run takes Kubernetes off this server, from whatever point its set-up or an earlier
// reset had reached. It refuses a server that no cluster has marked.
func Run(ctx context.Context) error {
	if _, err := os.Stat(footprint.Mark); err != nil {
		return fmt.Errorf("this server is not Slipway's to reset: %w", err)
	}
	units, _ := filepath.Glob("/etc/systemd/system/slipway-*.service")
	for _, unit := range append([]string{"/etc/systemd/system/kubelet.service"}, units...) {
		if err := stop(ctx, unit, false); err != nil {
			return err
		}
	}
	// With this file kubeadm would wait for the cluster, and change etcd's members, which is the host's job.
	if err := os.RemoveAll("/etc/kubernetes/admin.conf"); err != nil {
		return err
	}
	// kubeadm ends the pods in good order. All that follows also works if it could not.
	attempt(ctx, "kubeadm", "reset", "--force", "--cri-socket=unix:///run/containerd/containerd.sock")
	for _, container := range strings.Fields(attempt(ctx, "runc", runcRoot, "list", "--quiet")) {
		attempt(ctx, "runc", runcRoot, "delete", "--force", container)
	}
	if err := stop(ctx, "/etc/systemd/system/containerd.service", true); err != nil {
		return err
	}
	attempt(ctx, "systemctl", "stop", "kubepods.slice")

	files := disk{root: "/", mountInfo: "/proc/self/mountinfo", unmount: func(path string) error {
		// Any other way would wait for a volume whose server is gone.
		return unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}}
	// The network comes first, since a file says which address is kube-vip's.
	if err := clearNetwork(ctx); err != nil {
		return err
	}
	if err := files.clear(slices.Concat(footprint.Paths, footprint.Patterns)); err != nil {
		return err
	}
	_, err := command(ctx, "", "systemctl", "daemon-reload")
	return err
}

// stop disables the unit of a file, if that exists. With all, it ends the processes that the unit leaves running too.
func stop(ctx context.Context, file string, all bool) error {
	if _, err := os.Stat(file); err != nil {
		return nil //nolint:nilerr // it was never installed, or is gone already
	}
	unit := filepath.Base(file)
	if all {
		attempt(ctx, "systemctl", "kill", "--signal=KILL", unit)
	}
	_, err := command(ctx, "", "systemctl", "disable", "--quiet", "--now", unit)
	_, _ = command(ctx, "", "systemctl", "reset-failed", unit) // it fails if the unit has not
	return err
}

// attempt runs a command whose failure is only worth a line in the log.
func attempt(ctx context.Context, args ...string) string {
	output, err := command(ctx, "", args...)
	if err != nil {
		fmt.Println("going on after", err)
	}
	return output
}

func command(ctx context.Context, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stderr, time.Second
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(output), nil
}
