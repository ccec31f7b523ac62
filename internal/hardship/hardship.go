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

// These variables are read by [FromEnv].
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

// FromEnv brings on this process, and on a program that it then becomes, what its environment asks for.
func FromEnv() (err error) {
	if dir := os.Getenv(killIn); dir != "" {
		err = killAtWrite(dir)
	}
	return errors.Join(err, limit(fileSize, syscall.RLIMIT_FSIZE, 1), limit(processor, syscall.RLIMIT_CPU, 1), limit(memory, syscall.RLIMIT_DATA, 1<<20))
}

func limit(variable string, resource int, unit uint64) error {
	text := os.Getenv(variable)
	if text == "" {
		return nil
	}
	n, err := strconv.ParseUint(text, 10, 32)
	if err == nil {
		err = syscall.Setrlimit(resource, &syscall.Rlimit{Cur: n * unit, Max: n * unit})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	return nil
}
