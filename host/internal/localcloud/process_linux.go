package localcloud

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// process names one process, also after its ID is reused or the host reboots.
type process struct {
	PID     int    `json:"pid"`
	Started string `json:"started"`
}

var bootID = sync.OnceValues(func() ([]byte, error) { return os.ReadFile("/proc/sys/kernel/random/boot_id") })

// findProcess fails for a process that has begun to exit. A PID 1 can stay in
// that state for good, if one of its processes is frozen.
func findProcess(pid int) (process, error) {
	// Fields of proc_pid_stat(5), counted from the one after the command's name.
	const flagsField, startField, flagExiting = 6, 19, 0x4

	boot, err := bootID()
	if err != nil {
		return process{}, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startField {
		return process{}, fmt.Errorf("the status of process %d is cut short", pid)
	}
	if flags, err := strconv.ParseUint(fields[flagsField], 10, 64); err != nil || flags&flagExiting != 0 {
		return process{}, fmt.Errorf("process %d has ended", pid)
	}
	return process{PID: pid, Started: string(bytes.TrimSpace(boot)) + "+" + fields[startField]}, nil
}

func (p process) alive() bool {
	now, err := findProcess(p.PID)
	return err == nil && now == p
}
