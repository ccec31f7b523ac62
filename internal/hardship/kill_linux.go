package hardship

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// killAtWrite uses dnotify, whose signal is pending before the write returns.
func killAtWrite(dir string) error {
	const modify = 2 // DN_MODIFY
	// The descriptor is to outlive an exec.
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	for _, step := range [][2]int{{unix.F_SETOWN, os.Getpid()}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_NOTIFY, modify}} {
		if err == nil {
			_, err = unix.FcntlInt(uintptr(fd), step[0], step[1])
		}
	}
	if err != nil {
		return fmt.Errorf("watching %s with dnotify: %w", dir, err)
	}
	return nil
}
