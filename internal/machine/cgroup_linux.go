package machine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	// CgroupRoot is where the hierarchies are.
	CgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "slipway-"

	// Group is the child of a machine's cgroups in which it runs. They have no
	// process of their own: version 2 hands controllers down only through such a cgroup.
	Group = "machine"

	reapTimeout = 25 * time.Second
)

// delegated are the version 2 controllers that a machine gets, if the host has them.
var delegated = []string{"cpu", "cpuset", "io", "memory", "pids"}

// cgroup is a resource's place in one hierarchy.
type cgroup struct {
	// Mount is where the hierarchy is, on the host and in a machine alike.
	Mount string `json:"mount"`
	// Controllers is as in /proc/self/cgroup, and so empty for version 2.
	Controllers string `json:"controllers,omitempty"`
	Path        string `json:"path"`
}

// Cgroups are a resource's places in all hierarchies.
type Cgroups []cgroup

// PlanCgroups chooses the cgroups of a resource, and makes none. Resources of
// one name are kept apart by their owners, such as the folders of two clouds.
func PlanCgroups(owner, resource string) (Cgroups, error) {
	hash := sha256.Sum256([]byte(owner))
	name := fmt.Sprintf("%s%x-%s", cgroupPrefix, hash[:4], resource)

	var stat unix.Statfs_t
	if err := unix.Statfs(CgroupRoot, &stat); err == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
		// Not below the caller's: that has processes, so it cannot hand down
		// controllers, and it is emptied when its terminal closes.
		return Cgroups{{Mount: CgroupRoot, Path: filepath.Join(CgroupRoot, name)}}, nil
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, fmt.Errorf("%w; use a kernel with cgroups", err)
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	return below(string(own), mounts, name)
}

// below places name under the caller's cgroup in each mounted hierarchy of a
// version 1 host, so that the caller's limits hold for it.
func below(own string, mounts []*mountinfo.Info, name string) (Cgroups, error) {
	var groups Cgroups
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			continue
		}
		controllers, path := fields[1], fields[2]
		first, _, _ := strings.Cut(controllers, ",")
		for _, mount := range mounts {
			same := mount.FSType == "cgroup2" && controllers == "" ||
				mount.FSType == "cgroup" && slices.Contains(strings.Split(mount.VFSOptions, ","), first)
			// In a container the mount may show only a part of the hierarchy.
			relative, err := filepath.Rel(mount.Root, path)
			if same && filepath.Dir(mount.Mountpoint) == CgroupRoot && err == nil && filepath.IsLocal(relative) {
				groups = append(groups, cgroup{mount.Mountpoint, controllers, filepath.Join(mount.Mountpoint, relative, name)})
				break
			}
		}
	}
	if !slices.ContainsFunc(groups, func(g cgroup) bool { return g.Controllers == "name=systemd" }) {
		return nil, errors.New("systemd cannot run in a machine, since " + CgroupRoot + " is neither cgroup v2 nor has the hierarchy name=systemd; " +
			"mount that with `sudo mkdir /sys/fs/cgroup/systemd && sudo mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd`")
	}
	return groups, nil
}

// Create makes the cgroups.
func (groups Cgroups) Create() error {
	for _, g := range groups {
		if err := g.make(g.Path); err != nil {
			return fmt.Errorf("%w; the local cloud needs to write to %s, which in a container takes a privileged one", err, CgroupRoot)
		}
		if g.Mount != CgroupRoot {
			continue
		}
		for _, dir := range []string{CgroupRoot, g.Path} {
			if err := delegate(dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g cgroup) make(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if !slices.Contains(strings.Split(g.Controllers, ","), "cpuset") {
		return nil
	}
	// A version 1 cpuset starts empty, and then takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if err != nil {
			return err
		}
		if err := SetKernelFile(filepath.Join(dir, file), string(value)); err != nil {
			return err
		}
	}
	return nil
}

// delegate hands a version 2 cgroup's controllers to its children.
func delegate(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	var enable []string
	for controller := range strings.FieldsSeq(string(available)) {
		if slices.Contains(delegated, controller) {
			enable = append(enable, "+"+controller)
		}
	}
	if len(enable) == 0 {
		return nil
	}
	// One write, since the kernel takes all of it or none.
	err = SetKernelFile(filepath.Join(dir, "cgroup.subtree_control"), strings.Join(enable, " "))
	if errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("%s cannot hand down controllers while it has processes, as a container's root does; move them to a new cgroup below it", dir)
	}
	return err
}

// weigh gives a background machine a tenth of the usual claim on the processors.
// It matters only while they are all busy.
func (groups Cgroups) weigh(background bool) error {
	if !background {
		return nil
	}
	for _, g := range groups {
		// Each hierarchy has one of these files at most.
		for file, value := range map[string]string{"cpu.shares": "102", "cpu.weight": "10"} {
			if err := ignoreMissing(SetKernelFile(filepath.Join(g.Path, file), value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// capMemory limits the memory of all that runs in the cgroups, unless gb is 0.
func (groups Cgroups) capMemory(gb int) error {
	if gb == 0 {
		return nil
	}
	for _, g := range groups {
		for _, file := range []string{"memory.max", "memory.limit_in_bytes"} {
			if err := SetKernelFile(filepath.Join(g.Path, file), strconv.Itoa(gb)+"G"); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return errors.New("the cgroups have no memory controller, with which to cap a machine's memory; enable it, or set no type")
}

// Join moves this process into a child of each cgroup, which it makes.
func (groups Cgroups) Join(child string) error {
	for _, g := range groups {
		dir := filepath.Join(g.Path, child)
		if err := g.make(dir); err != nil {
			return err
		}
		if err := SetKernelFile(filepath.Join(dir, "cgroup.procs"), "0"); err != nil {
			return err
		}
	}
	return nil
}

// Destroy kills every process in a child of the cgroups, or in all of them if
// child is empty, and removes it. The kernel removes only an empty cgroup, so
// success means that the processes are gone.
func (groups Cgroups) Destroy(child string) error {
	for deadline := time.Now().Add(reapTimeout); ; time.Sleep(5 * time.Millisecond) {
		var left error
		for _, g := range groups {
			if !strings.HasPrefix(filepath.Base(g.Path), cgroupPrefix) {
				return fmt.Errorf("the cgroup %q is not one of Slipway's; remove the trace that names it", g.Path)
			}
			if err := reap(filepath.Join(g.Path, child)); err != nil {
				left = err
			}
		}
		if left == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w; a process in it is stuck in the kernel, so try again once that has ended", left)
		}
	}
}

// reap makes one attempt at a cgroup and all below it.
func reap(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return ignoreMissing(err)
	}
	// Whatever fails here shows in the removal.
	pids, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(pids)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	for _, file := range files {
		if file.IsDir() {
			_ = reap(filepath.Join(dir, file.Name()))
		} else if file.Name() == "freezer.state" {
			// Under version 1 a frozen process cannot die.
			_ = SetKernelFile(filepath.Join(dir, file.Name()), "THAWED")
		}
	}
	return ignoreMissing(os.Remove(dir))
}
