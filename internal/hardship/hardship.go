//go:build unix

// Package hardship has the kernel make life hard for a process under test: with little memory,
// little processor time, a full disk, or a kill in the middle of a write. It needs no root.
package hardship

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// These variables are read by [Exec].
const (
	// memory is in MiB. It counts writable mappings, whether or not they are touched.
	memory = "CAP_MEMORY_MIB"
	// processor is time spent running, so a loaded machine does not bring it nearer.
	processor = "CAP_CPU_SECONDS"
	// fileSize makes a write past that many bytes fail, after it has written what fits.
	fileSize = "CAP_FILE_BYTES"
	// killIn names a folder. The first write to a file in it is answered with SIGKILL.
	killIn = "KILL_AT_WRITE_IN"
)

// Exec makes this process the program, under what its environment asks for. It returns only an error.
func Exec(program string, args []string) error {
	if text := os.Getenv(memory); text != "" {
		mib, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("%s: %w", memory, err)
		}
		// A shell sets this cap. This process may be over it already, as it is with the
		// race detector, and would then die if Go mapped anything before the exec.
		args = append([]string{"sh", "-c", `ulimit -d "$1" && shift && exec "$@"`, "sh", strconv.FormatUint(mib<<10, 10), program}, args[1:]...)
		program = "/bin/sh"
	}
	if err := bringOn(); err != nil {
		return err
	}
	return syscall.Exec(program, args, os.Environ())
}

// bringOn applies all but the cap on memory to this process.
func bringOn() (err error) {
	if dir := os.Getenv(killIn); dir != "" {
		err = killAtWrite(dir)
	}
	return errors.Join(err, limit(fileSize, syscall.RLIMIT_FSIZE), limit(processor, syscall.RLIMIT_CPU))
}

func limit(variable string, resource int) error {
	text := os.Getenv(variable)
	if text == "" {
		return nil
	}
	n, err := strconv.ParseUint(text, 10, 32)
	if err == nil {
		err = syscall.Setrlimit(resource, &syscall.Rlimit{Cur: n, Max: n})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	return nil
}
