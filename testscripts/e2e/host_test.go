//go:build e2e && linux

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

type hostKey struct{}

// survey is a set of facts about the host, each a line.
type survey map[string]bool

var (
	// The kernel changes these by itself. It makes the key, in the tests' own namespace, when MinIO first listens.
	restless = regexp.MustCompile(`ns_last_pid|perf_event_max_sample_rate|stat_refresh|tcp_fastopen_key`)
	// Other programs on the host make cgroups too.
	ourCgroup = regexp.MustCompile(`slipway|kubepods|k8s`)
)

func surveyHost() (survey, error) {
	s := survey{}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(mounts)) {
		s["mount "+strings.Fields(line)[4]] = true
	}
	for _, file := range []string{"route", "dev"} {
		table, _ := os.ReadFile("/proc/self/net/" + file)
		for line := range strings.Lines(string(table)) {
			s["network "+file+" "+strings.Fields(line)[0]] = true
		}
	}

	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		// A zombie has no namespaces to read.
		for _, kind := range []string{"net", "pid", "uts", "ipc", "cgroup"} {
			if namespace, err := os.Readlink(process + "/ns/" + kind); err == nil && !isZombie(process) {
				s["namespace "+namespace] = true
			}
		}
		if name, _ := os.ReadFile(process + "/cmdline"); strings.HasPrefix(string(name), "slipway-local") {
			s["process "+filepath.Base(process)] = true
		}
	}

	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && ourCgroup.MatchString(entry.Name()) {
			s["cgroup "+path] = true
			return fs.SkipDir
		}
		return nil
	})
	return s, filepath.WalkDir("/proc/sys", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || restless.MatchString(path) {
			return err
		}
		// Those that cannot be written are counters, not settings.
		if info, err := entry.Info(); err == nil && info.Mode()&0o600 == 0o600 {
			value, _ := os.ReadFile(path)
			s["sysctl "+path+" = "+strings.TrimSpace(string(value))] = true
		}
		return nil
	})
}

func isZombie(process string) bool {
	status, _ := os.ReadFile(process + "/status")
	return strings.Contains(string(status), "State:\tZ")
}

// cmdHostIsClean checks that the host has no process, mount, namespace, cgroup,
// link, route or sysctl value that it did not have when the script began, and
// that the cloud has no machine's disk.
func cmdHostIsClean(ts *testscript.TestScript, negated bool, _ []string) {
	before, _ := ts.Value(hostKey{}).(survey)
	var left []string
	// A namespace of another program may come and go.
	for attempt := range 20 {
		time.Sleep(min(time.Duration(attempt), 1) * 250 * time.Millisecond)
		now, err := surveyHost()
		ts.Check(err)
		maps.DeleteFunc(now, func(fact string, _ bool) bool { return before[fact] })
		disks, _ := filepath.Glob(filepath.Join(ts.Getenv("SLIPWAY_LOCAL_DIR"), "*", "*"))
		if left = append(slices.Sorted(maps.Keys(now)), disks...); len(left) == 0 || negated {
			break
		}
	}
	if (len(left) > 0) != negated {
		ts.Fatalf("the host has %d new things:\n%s", len(left), strings.Join(left, "\n"))
	}
}
