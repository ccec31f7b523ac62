package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// Namespaces are those that a machine's PID 1 must be started in, besides one
// for its network.
const Namespaces = unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC

// Config describes a machine to its PID 1.
type Config struct {
	// Dir holds its disk.
	Dir      string
	Hostname string
	Cgroups  Cgroups
	// Background gives it a tenth of the usual claim on busy processors.
	Background bool
	// MemoryGB, if set, caps its memory.
	MemoryGB int
	// ConsoleFD is an open terminal, from [OpenConsole].
	ConsoleFD int
	// ResolvConf becomes /etc/resolv.conf.
	ResolvConf string
}

// Boot turns fresh namespaces into a machine, and becomes its systemd. It must
// be called on the main thread of their PID 1, and returns only if it fails.
func Boot(c Config) error {
	if os.Getpid() != 1 {
		return errors.New("a machine boots only as the first process of new namespaces")
	}
	for _, step := range []func() error{
		func() error { return c.Cgroups.weigh(c.Background) },
		func() error { return c.Cgroups.capMemory(c.MemoryGB) },
		func() error { return c.Cgroups.Join(Group) },
		// The new namespace's root is the cgroup that we are in now.
		func() error { return unix.Unshare(unix.CLONE_NEWCGROUP) },
		func() error { return unix.Sethostname([]byte(c.Hostname)) },
		// From here on no mount reaches the host.
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return os.Chdir(c.Dir) },
		mountDisk,
		func() error { return withShared(func() error { return enterRoot(c.ConsoleFD) }) },
		mountKernel,
		func() error { return mountCgroups(c.Cgroups) },
		makeDevices,
		shieldHost,
		trimSystemd,
		func() error { return writeFile("/etc/resolv.conf", c.ResolvConf) },
		// The kubelet's mounts must propagate into containers.
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("setting up the machine: %w", err)
		}
	}
	// With this variable systemd leaves the hardware and the kernel alone.
	err := unix.Exec("/sbin/init", []string{"/sbin/init"}, []string{"container=slipway"})
	return fmt.Errorf("starting /sbin/init: %w", err)
}

// enterRoot makes the disk the root, and drops the host's files. It comes
// early, so that a link on the disk cannot lead a later step to one of those.
func enterRoot(consoleFD int) error {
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
func mountCgroups(groups Cgroups) error {
	if groups[0].Mount != CgroupRoot {
		if err := mount("tmpfs", CgroupRoot, inert, "mode=755"); err != nil {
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
			err := os.Symlink(filepath.Base(g.Mount), filepath.Join(CgroupRoot, controller))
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
