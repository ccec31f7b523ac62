package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

const (
	// lockPatience allows for the upgrades that a new machine installs by itself.
	lockPatience = 15 * time.Minute
	// installAttempts is for faults other than a lock, such as a mirror that is being updated.
	installAttempts = 5
)

// installPause is a variable so that tests need not wait.
var installPause = 3 * time.Second

type packageManager interface {
	has(ctx context.Context, names []string) bool
	// install makes one attempt.
	install(ctx context.Context, j job, names []string) error
	// locked reports whether an attempt failed because another program was installing.
	locked(err error) bool
	// setProxy stores the proxy in the manager's settings or, if that is nil, takes it out.
	setProxy(r *runner, proxy *protocol.PackageProxy) error
	// trustStore gives the folder for more CAs, and the command that has the system take them up.
	trustStore() (dir string, update []string)
}

type packages struct{ job }

func (p packages) satisfied(ctx context.Context) bool {
	manager, err := p.packageManager()
	return err == nil && manager.has(ctx, p.step.Packages)
}

func (p packages) apply(ctx context.Context, _ string) error {
	manager, err := p.packageManager()
	if err != nil {
		return err
	}
	for _, name := range p.step.Packages {
		if strings.HasPrefix(name, "-") {
			return fmt.Errorf("%q is not the name of a package", name)
		}
	}
	deadline := time.Now().Add(lockPatience)
	for failures := 0; ; {
		err := manager.install(ctx, p.job, p.step.Packages)
		if err == nil {
			return nil
		}
		if !manager.locked(err) {
			failures++
		}
		if failures == installAttempts || time.Now().After(deadline) {
			missing := slices.DeleteFunc(slices.Clone(p.step.Packages), func(name string) bool { return manager.has(ctx, []string{name}) })
			return fmt.Errorf("%w\n  the machine lacks %s; check the names, and that it reaches a package mirror, through [proxy] if need be. "+
				"A bundle holds no packages, so a machine with no network needs an image that has them", err, strings.Join(missing, ", "))
		}
		if interrupted := sleep(ctx, time.Duration(max(1, failures))*installPause); interrupted != nil {
			return errors.Join(err, interrupted)
		}
	}
}

type apt struct{}

func (apt) has(ctx context.Context, names []string) bool {
	output, ok := query(ctx, append([]string{"dpkg-query", "--show", "--showformat=${db:Status-Status}\n", "--"}, names...)...)
	return ok && !slices.ContainsFunc(strings.Fields(output), func(status string) bool { return status != "installed" })
}

// install updates each time, since `update` succeeds even if no mirror answered.
func (apt) install(ctx context.Context, j job, names []string) error {
	if err := j.exec(ctx, "apt-get", "update", "--quiet"); err != nil {
		return err
	}
	err := j.exec(ctx, append([]string{
		"apt-get", "install", "--yes", "--quiet", "--no-install-recommends", "--no-upgrade",
		// Without the first, a name with a dot that no package has is a regular expression, and all that match it are installed.
		"--option=APT::Cmd::Pattern-Only=true", "--option=DPkg::Lock::Timeout=60", "--option=DPkg::Options::=--force-confold", "--",
	}, names...)...)
	if err != nil && strings.Contains(err.Error(), "dpkg was interrupted") {
		_ = j.exec(ctx, "dpkg", "--configure", "--pending", "--force-confold") // if it fails, so does the next attempt
	}
	return err
}

// locked is needed since apt can be told to wait for only one of its three locks.
func (apt) locked(err error) bool { return strings.Contains(err.Error(), "Could not get lock") }

type dnf struct{}

// rpmNames translates those of a node's own packages whose Debian names differ.
// Amazon Linux has two kinds of iptables, and kube-proxy's rules are in nftables.
func rpmNames(names []string) (translated []string) {
	differing := map[string]string{"iproute2": "iproute", "iptables": "iptables-nft", "libseccomp2": "libseccomp"}
	for _, name := range names {
		translated = append(translated, cmp.Or(differing[name], name))
	}
	return translated
}

func (dnf) has(ctx context.Context, names []string) bool {
	_, ok := query(ctx, append([]string{"rpm", "--query", "--whatprovides", "--"}, rpmNames(names)...)...)
	return ok
}

func (dnf) install(ctx context.Context, j job, names []string) error {
	return j.exec(ctx, append([]string{"dnf", "install", "--assumeyes", "--setopt=install_weak_deps=False"}, rpmNames(names)...)...)
}

// locked is about rpm's lock: dnf waits for its own.
func (dnf) locked(err error) bool { return strings.Contains(err.Error(), "transaction lock") }
