package localcloud

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestCgroupsGoBelowTheCallers(t *testing.T) {
	mounts := must(mountinfo.GetMountsFromReader(strings.NewReader(`1 0 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
2 0 0:2 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
3 0 0:3 / /mnt/memory rw - cgroup cgroup rw,memory
4 0 0:3 /docker/1 /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
5 0 0:4 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd
6 0 0:5 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
`), nil))(t)
	const own = "5:rdma:/\n4:cpu,cpuacct:/a:b\n3:memory:/docker/1/job\n2:cpuset:/\n1:name=systemd:/user.slice\n0::/user.slice\n"
	want := cgroups{
		{"/sys/fs/cgroup/cpu,cpuacct", "cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct/a:b/x"},
		{"/sys/fs/cgroup/memory", "memory", "/sys/fs/cgroup/memory/job/x"},
		{"/sys/fs/cgroup/cpuset", "cpuset", "/sys/fs/cgroup/cpuset/x"},
		{"/sys/fs/cgroup/systemd", "name=systemd", "/sys/fs/cgroup/systemd/user.slice/x"},
		{"/sys/fs/cgroup/unified", "", "/sys/fs/cgroup/unified/user.slice/x"},
	}
	if got := must(below(own, mounts, "x"))(t); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if _, err := below("2:cpuset:/\n", mounts, "x"); err == nil || !strings.Contains(err.Error(), "name=systemd") {
		t.Errorf("without systemd's hierarchy: %v", err)
	}
}

func TestDelegateEnablesWhatIsOfferedAndNeeded(t *testing.T) {
	dir := t.TempDir()
	control := filepath.Join(dir, "cgroup.subtree_control")
	must(0, writeFile(filepath.Join(dir, "cgroup.controllers"), "cpu io memory hugetlb pids rdma\n"))(t)
	must(0, writeFile(control, ""))(t)
	must(0, delegate(dir))(t)
	if got := string(must(os.ReadFile(control))(t)); got != "+cpu +io +memory +pids" {
		t.Errorf("wrote %q", got)
	}
}

func TestDestroyRefusesAForeignCgroup(t *testing.T) {
	dir := t.TempDir()
	if err := (cgroups{{Path: dir}}).destroy(""); err == nil || !exists(dir) {
		t.Errorf("got %v, want a refusal that removes nothing", err)
	}
}
