package localcloud

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/machine"
)

// The files that a machine's PID 1 is started with, after readyFD.
const (
	hubFD = readyFD + 1 + iota
	consoleFD
)

// makeDisk lays out a new machine's disk, with what makes it this machine.
func makeDisk(dir, image string, m localapi.Resource, request localapi.Request) error {
	var keys strings.Builder
	for _, key := range request.AuthorizedKeys {
		keys.WriteString(strings.TrimSpace(key) + "\n")
	}
	return machine.NewDisk(dir, image, []machine.File{
		{Path: "etc/hostname", Mode: 0o644, Content: m.Name + "\n"},
		{Path: "etc/hosts", Mode: 0o644, Content: fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", m.Address, m.Name)},
		{Path: "etc/ssh/ssh_host_ed25519_key", Mode: 0o600, Content: strings.TrimSpace(request.HostKey) + "\n"},
		{Path: "etc/ssh/sshd_config.d/local.conf", Mode: 0o644, Content: "HostKey /etc/ssh/ssh_host_ed25519_key\nPasswordAuthentication no\n"},
		{Path: "root", Mode: fs.ModeDir | 0o700},
		{Path: "root/.ssh", Mode: fs.ModeDir | 0o700},
		{Path: "root/.ssh/authorized_keys", Mode: 0o600, Content: keys.String()},
	}...)
}

// runMachine publishes a machine's SSH, and boots it until it does not ask to
// be booted again.
func runMachine(h *helper) error {
	listener, err := h.published()
	if err != nil {
		return err
	}
	sshd := netip.AddrPortFrom(h.resource.Address, 22).String()
	go proxy(listener, func(*net.TCPConn) (net.Conn, error) { return net.DialTimeout("tcp4", sshd, bridgeTimeout) })

	hub, err := machine.CurrentNamespace()
	if err != nil {
		return err
	}
	for {
		state, err := boot(h, hub)
		if err != nil {
			return err
		}
		// In a PID namespace, reboot(2) ends PID 1 as if by SIGHUP, and a
		// power-off as if by SIGINT.
		if status := state.Sys().(syscall.WaitStatus); !status.Signaled() || status.Signal() != syscall.SIGHUP {
			return errors.Join(fmt.Errorf("the machine stopped (%s)", state), removeFiles(h.entry.pidPath()))
		}
		if err := h.trace.Cgroups.Destroy(machine.Group); err != nil {
			return err
		}
	}
}

// boot runs the machine's PID 1 to its end.
func boot(h *helper, hub *os.File) (*os.ProcessState, error) {
	console, closeConsole, err := machine.OpenConsole(os.Stdout)
	if err != nil {
		return nil, fmt.Errorf("opening a console: %w", err)
	}
	defer closeConsole()

	cmd := helperCommand(roleInit, h.entry)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: machine.Namespaces | unix.CLONE_NEWNET,
		Setsid:     true,
		// Without its helper a machine has no SSH, and may lose its hub.
		Pdeathsig: syscall.SIGKILL,
	}
	if err := launch(cmd, hub, console); err != nil {
		return nil, err
	}
	// If it has ended already, its exit status says more than this error.
	if h.trace.Init, err = findProcess(cmd.Process.Pid); err == nil {
		if err := os.WriteFile(h.entry.pidPath(), []byte(strconv.Itoa(cmd.Process.Pid)+"\n"), 0o644); err != nil {
			return nil, err
		}
		if err := h.up(); err != nil {
			return nil, err
		}
	}
	return cmd.Process.Wait()
}

// runInit connects fresh namespaces to the hub, and boots a machine in them.
func runInit(e entry) error {
	if os.Getpid() != 1 {
		return errors.New("only the local cloud starts a machine")
	}
	m, err := e.load()
	if err != nil {
		return err
	}
	network, err := e.store.entry(localapi.Networks, m.Network).load()
	if err != nil {
		return err
	}
	t, err := e.loadTrace()
	if err != nil {
		return err
	}
	if err := dropInherited(consoleFD); err != nil {
		return err
	}
	if err := plug(os.NewFile(hubFD, "hub"), network, m); err != nil {
		return fmt.Errorf("setting up the machine: %w", err)
	}
	return machine.Boot(machine.Config{
		Dir: e.dir(), Hostname: m.Name, Cgroups: t.Cgroups, Background: m.Background, MemoryGB: m.MemoryGB, ConsoleFD: consoleFD,
		ResolvConf: "nameserver " + network.Address.String() + "\n",
	})
}
