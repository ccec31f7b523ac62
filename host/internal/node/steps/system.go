package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
)

type system struct{ job }

func (s system) satisfied(ctx context.Context) bool { return s.apply(ctx, "") == nil }

func (s system) apply(context.Context, string) error {
	if _, err := s.packageManager(); err != nil {
		return err
	}
	if _, err := os.Stat(s.path("/run/systemd/system")); err != nil {
		return errors.New("the machine does not run systemd; use an image that does")
	}
	return nil
}

// addressPatience allows for clouds that attach a private network after boot.
const addressPatience = 3 * time.Minute

// interfaceAddrs is a variable since only root could give a test an address.
var interfaceAddrs = net.InterfaceAddrs

type address struct{ job }

func (a address) satisfied(context.Context) bool {
	return slices.Contains(addresses(), net.ParseIP(a.step.Address).String())
}

func (a address) apply(ctx context.Context, _ string) error {
	ctx, cancel := context.WithTimeout(ctx, addressPatience)
	defer cancel()
	for !a.satisfied(ctx) {
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("no interface got the address %s within %s (the machine has %s); check that its image configures the private network",
				a.step.Address, addressPatience, strings.Join(addresses(), ", "))
		}
	}
	return nil
}

func addresses() (list []string) {
	all, _ := interfaceAddrs()
	for _, one := range all {
		if prefix, ok := one.(*net.IPNet); ok {
			list = append(list, prefix.IP.String())
		}
	}
	return list
}

var kernelName = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)*$`)

type kernel struct{ job }

func (k kernel) satisfied(context.Context) bool {
	for key, value := range k.step.Kernel.Sysctls {
		current, err := os.ReadFile(k.sysctlPath(key))
		if err != nil || !slices.Equal(strings.Fields(string(current)), strings.Fields(value)) {
			return false
		}
	}
	return k.stamped()
}

func (r *runner) sysctlPath(key string) string {
	return r.path("/proc/sys", strings.ReplaceAll(key, ".", "/"))
}

// Files of kernel settings are read in the order of their names. The system's go up to 99,
// where a hardened one switches forwarding off; then come those that the node needs, and then the user's.
const (
	nodeKernelFile = "zy-slipway-"
	userKernelFile = "zz-slipway-"
)

// files make the settings last.
func (k kernel) files() (modules, sysctls string) {
	prefix := nodeKernelFile
	if k.step.Revocable {
		prefix = userKernelFile
	}
	name := prefix + regexp.MustCompile(`\W+`).ReplaceAllString(k.step.Name, "-") + ".conf"
	return "/etc/modules-load.d/" + name, "/etc/sysctl.d/" + name
}

func (k kernel) apply(ctx context.Context, _ string) error {
	want := k.step.Kernel
	var modules, sysctls strings.Builder
	for _, module := range want.Modules {
		if !kernelName.MatchString(module) {
			return fmt.Errorf("%q is not the name of a kernel module", module)
		}
		if err := k.exec(ctx, "modprobe", module); err != nil {
			return err
		}
		fmt.Fprintln(&modules, module)
	}
	for _, key := range slices.Sorted(maps.Keys(want.Sysctls)) {
		value := want.Sysctls[key]
		if !kernelName.MatchString(key) || strings.ContainsAny(value, "\r\n") {
			return fmt.Errorf("%q = %q is not a kernel setting", key, value)
		}
		if err := os.WriteFile(k.sysctlPath(key), []byte(value), 0o644); err != nil {
			return fmt.Errorf("setting %s: %w", key, err)
		}
		fmt.Fprintf(&sysctls, "%s = %s\n", key, value)
	}
	modulesPath, sysctlsPath := k.files()
	if err := errors.Join(
		k.writeFile(abi.File{Path: modulesPath, Content: modules.String()}),
		k.writeFile(abi.File{Path: sysctlsPath, Content: sysctls.String()}),
	); err != nil {
		return err
	}
	return k.writeStamp()
}

// keepNodeSysctls gives the sysctls that the node itself needs their values again.
func (r *runner) keepNodeSysctls() (failures error) {
	files, _ := filepath.Glob(r.path("/etc/sysctl.d", nodeKernelFile+"*.conf")) // the pattern is sound
	for _, file := range files {
		text, err := os.ReadFile(file)
		failures = errors.Join(failures, err)
		for line := range strings.Lines(string(text)) {
			key, value, found := strings.Cut(strings.TrimSpace(line), " = ")
			if now, err := os.ReadFile(r.sysctlPath(key)); found && err == nil && !slices.Equal(strings.Fields(string(now)), strings.Fields(value)) {
				failures = errors.Join(failures, os.WriteFile(r.sysctlPath(key), []byte(value), 0o644))
			}
		}
	}
	return failures
}
