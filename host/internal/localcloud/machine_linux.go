package localcloud

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// runMachine publishes a machine's SSH, and boots it until it does not ask to
// be booted again.
func runMachine(h *helper) error {
	listener, err := h.published()
	if err != nil {
		return err
	}
	sshd := netip.AddrPortFrom(h.resource.Address, 22).String()
	go proxy(listener, func(*net.TCPConn) (net.Conn, error) { return net.DialTimeout("tcp4", sshd, bridgeTimeout) })

	hub, err := currentNamespace()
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
		if err := h.trace.Cgroups.destroy(machineGroup); err != nil {
			return err
		}
	}
}

// boot runs the machine's PID 1 to its end.
func boot(h *helper, hub *os.File) (*os.ProcessState, error) {
	console, closeConsole, err := openConsole(os.Stdout)
	if err != nil {
		return nil, fmt.Errorf("opening a console: %w", err)
	}
	defer closeConsole()

	cmd := helperCommand(roleInit, h.entry)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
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

// openConsole returns a terminal whose output goes to log: systemd reports on
// its boot to nothing but a terminal.
func openConsole(log io.Writer) (console *os.File, closeConsole func(), err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	master := os.NewFile(uintptr(fd), "console")
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		console, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		release(master)
		return nil, nil, err
	}
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(log, master) // ends with an error once the terminal is closed
		close(drained)
	}()
	return console, func() {
		release(console)
		_ = master.SetReadDeadline(time.Now().Add(time.Second))
		<-drained
		release(master)
	}, nil
}
