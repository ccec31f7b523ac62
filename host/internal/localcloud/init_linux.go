package localcloud

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
)

// The files that a machine's PID 1 is started with, after readyFD.
const (
	hubFD = readyFD + 1 + iota
	consoleFD
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// runInit turns fresh namespaces into a machine, and becomes its systemd.
func runInit(e entry) error {
	if os.Getpid() != 1 {
		return errors.New("only the local cloud starts a machine")
	}
	machine, err := e.load()
	if err != nil {
		return err
	}
	network, err := e.store.entry(localapi.Networks, machine.Network).load()
	if err != nil {
		return err
	}
	t, err := e.loadTrace()
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return dropInherited(consoleFD) },
		func() error { return t.Cgroups.weigh(machine.Background) },
		func() error { return t.Cgroups.join(machineGroup) },
		// The new namespace's root is the cgroup that we are in now.
		func() error { return unix.Unshare(unix.CLONE_NEWCGROUP) },
		func() error { return unix.Sethostname([]byte(machine.Name)) },
		func() error { return plug(os.NewFile(hubFD, "hub"), network, machine) },
		// From here on no mount reaches the host.
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return os.Chdir(e.dir()) },
		mountDisk,
		func() error { return withShared(enterRoot) },
		mountKernel,
		func() error { return mountCgroups(t.Cgroups) },
		makeDevices,
		shieldHost,
		trimSystemd,
		func() error { return writeFile("/etc/resolv.conf", "nameserver "+network.Address.String()+"\n") },
		// The kubelet's mounts must propagate into containers.
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("setting up the machine: %w", err)
		}
	}
	// With this variable systemd leaves the hardware and the kernel alone.
	err = unix.Exec("/sbin/init", []string{"/sbin/init"}, []string{"container=slipway"})
	return fmt.Errorf("starting /sbin/init: %w", err)
}

// enterRoot makes the disk the root, and drops the host's files. It comes
// early, so that a link on the disk cannot lead a later step to one of those.
func enterRoot() error {
	// The console is the one thing that is brought along.
	console, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", consoleFD))
	if err != nil {
		return err
	}
	if err := mount("tmpfs", rootDir+"/dev", unix.MS_NOSUID, "mode=755"); err != nil {
		return err
	}
	if err := writeFile(rootDir+"/dev/console", ""); err != nil {
		return err
	}
	if err := bind(console, rootDir+"/dev/console"); err != nil {
		return err
	}
	if err := os.Chdir(rootDir); err != nil {
		return err
	}
	// This stacks the old root on the new one; see pivot_root(2).
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

func mountKernel() error {
	return errors.Join(
		mount("proc", "/proc", inert, ""),
		mount("sysfs", "/sys", inert|unix.MS_RDONLY, ""),
		mount("tmpfs", "/run", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"),
	)
}

// mountCgroups repeats the host's layout, with the machine's cgroups as roots.
func mountCgroups(groups cgroups) error {
	if groups[0].Mount != cgroupRoot {
		if err := mount("tmpfs", cgroupRoot, inert, "mode=755"); err != nil {
			return err
		}
	}
	for _, g := range groups {
		fsType, options := "cgroup", g.Controllers
		if options == "" {
			fsType = "cgroup2"
		} else if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := mount(fsType, g.Mount, inert, options); err != nil {
			return err
		}
	}
	for _, g := range groups {
		if !strings.Contains(g.Controllers, ",") {
			continue
		}
		// Controllers that share a hierarchy are also looked for by their own names.
		for controller := range strings.SplitSeq(g.Controllers, ",") {
			err := os.Symlink(filepath.Base(g.Mount), filepath.Join(cgroupRoot, controller))
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}

// makeDevices fills a /dev that has none of the host's hardware.
func makeDevices() error {
	var errs []error
	for name, number := range map[string]uint64{
		"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		errs = append(errs, unix.Mknod("/dev/"+name, unix.S_IFCHR, int(number)), os.Chmod("/dev/"+name, 0o666))
	}
	return errors.Join(append(errs,
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,gid=5,mode=620,ptmxmode=666"),
		mount("tmpfs", "/dev/shm", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"),
		os.Symlink("pts/ptmx", "/dev/ptmx"),
		// The kubelet must be able to open it, and should not read the host's.
		os.Symlink("null", "/dev/kmsg"),
	)...)
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
