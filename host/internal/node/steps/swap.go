package steps

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// crashLimit is how many starts show that a container will not stay up. The kubelet
// gets to the last after about half a minute.
const crashLimit = 4

// stopPatience is how long a swap waits for [protocol.Swap.Dependent] to end.
const stopPatience = 5 * time.Second

// swap gives a static pod a new manifest, and the old one back if it does not come up.
type swap struct{ job }

func (s swap) live() string { return s.path("/etc/kubernetes/manifests", s.step.Swap.Name+".yaml") }

// kept is the last manifest that worked. It exists only while a swap is unfinished.
func (s swap) kept() string { return s.path(workDir, s.step.Swap.Name+".kept") }

// install goes through a file whose name starts with a dot, which the kubelet passes over.
func (s swap) install(manifest []byte) error { return atomicfile.Write(s.live(), manifest, 0o600) }

func (s swap) satisfied(context.Context) bool {
	wanted, err := os.ReadFile(s.path(s.step.Swap.From))
	live, _ := os.ReadFile(s.live())
	_, unfinished := os.Stat(s.kept())
	return err == nil && bytes.Equal(wanted, live) && errors.Is(unfinished, fs.ErrNotExist)
}

func (s swap) apply(ctx context.Context, _ string) error {
	wanted, err1 := os.ReadFile(s.path(s.step.Swap.From))
	live, err2 := os.ReadFile(s.live())
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	good, err := os.ReadFile(s.kept())
	if errors.Is(err, fs.ErrNotExist) {
		good, err = live, atomicfile.Write(s.kept(), live, 0o600)
	}
	if err != nil {
		return err
	}
	failure := s.try(ctx, wanted)
	if failure == nil {
		return os.Remove(s.kept())
	}
	s.log.Printf("%s: putting the old manifest back: %v", s.step.Name, failure)
	if err := s.install(good); err != nil {
		return errors.Join(failure, err)
	}
	if err := awaitHealth(ctx, swapPatience, s.step.Swap.Health); err != nil {
		if s.step.Swap.Migrates {
			return errors.Join(fmt.Errorf("the old version did not come back either, and may not read the new one's data, so the new manifest stays; %w", failure), s.install(wanted))
		}
		return fmt.Errorf("it has its old manifest back, but %w; with the new one, %w", err, failure)
	}
	return errors.Join(fmt.Errorf("it runs as it did before, since with the new manifest %w", failure), os.Remove(s.kept()))
}

// try installs a manifest, and waits until the pod that it describes is the one that answers.
func (s swap) try(ctx context.Context, manifest []byte) error {
	var old []int
	if live, _ := os.ReadFile(s.live()); !bytes.Equal(live, manifest) {
		if err := s.stopDependent(ctx); err != nil {
			return err
		}
		old = s.processes(s.step.Swap.Name)
	}
	earlier := s.logs()
	if err := s.install(manifest); err != nil {
		return err
	}
	var starts []string
	err := awaitSteady(ctx, swapPatience, func() (bool, error) {
		// The kubelet keeps the logs of only the last starts.
		for _, log := range s.logs() {
			if !slices.Contains(earlier, log) && !slices.Contains(starts, log) {
				starts = append(starts, log)
			}
		}
		if s.stillRuns(s.step.Swap.Name, old) {
			return false, errors.New("the kubelet has not stopped the old pod")
		}
		err := askHealth(ctx, s.step.Swap.Health)
		if err != nil && len(starts) >= crashLimit {
			return true, errors.New("it keeps exiting")
		}
		return false, err
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, lastWords(ctx, starts))
	}
	return nil
}

// stopDependent gives it a little time to finish its requests. One that lingers takes no new ones.
func (s swap) stopDependent(ctx context.Context) error {
	name := s.step.Swap.Dependent
	if name == "" {
		return nil
	}
	ids := s.processes(name)
	for _, id := range ids {
		process, err := os.FindProcess(id)
		if err == nil {
			err = process.Signal(syscall.SIGTERM)
		}
		if err != nil && !errors.Is(err, os.ErrProcessDone) {
			return fmt.Errorf("stopping %s: %w", name, err)
		}
	}
	for deadline := time.Now().Add(stopPatience); s.stillRuns(name, ids) && time.Now().Before(deadline); {
		if err := sleep(ctx, stopPatience/100); err != nil {
			return err
		}
	}
	return nil
}

func (s swap) stillRuns(name string, ids []int) bool {
	return slices.ContainsFunc(s.processes(name), func(id int) bool { return slices.Contains(ids, id) })
}

// processes returns the IDs of those that run a component on the machine's own network.
func (s swap) processes(name string) (ids []int) {
	own, _ := os.Readlink(s.path("/proc/self/ns/net"))
	entries, _ := os.ReadDir(s.path("/proc"))
	for _, entry := range entries {
		command, _ := os.ReadFile(s.path("/proc", entry.Name(), "cmdline"))
		program, _, _ := strings.Cut(string(command), "\x00")
		id, err := strconv.Atoi(entry.Name())
		if err != nil || filepath.Base(program) != name {
			continue
		}
		// A user's pod may run an etcd too.
		if network, _ := os.Readlink(s.path("/proc", entry.Name(), "ns/net")); network == own {
			ids = append(ids, id)
		}
	}
	return ids
}

// logs has a file for each start of the component's container.
func (s swap) logs() []string {
	name := s.step.Swap.Name
	files, _ := filepath.Glob(s.path("/var/log/pods", "kube-system_"+name+"-*", name, "*.log"))
	return files
}

// lastWords returns the end of the newest log that has any, to be appended to an error.
func lastWords(ctx context.Context, logs []string) string {
	for _, log := range slices.Backward(logs) {
		data, _ := os.ReadFile(log)
		var lines []string
		for line := range strings.Lines(string(data)) {
			// The runtime puts a time, a stream and a flag before each.
			if fields := strings.SplitN(strings.TrimSpace(line), " ", 4); len(fields) == 4 {
				lines = append(lines, fields[3])
			}
		}
		if len(lines) == 0 {
			continue
		}
		// etcd names a flag that it does not know, and then prints its usage.
		if len(lines) > 6 {
			lines = slices.Concat(lines[:1], []string{"..."}, lines[len(lines)-5:])
		}
		return "\n  its log says:" + indent(lines)
	}
	return journal(ctx, "kubelet.service")
}
