package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// cost is that of one command, or the medians of several.
type cost struct {
	Seconds  float64 `json:"wall_s"`
	CPU      float64 `json:"cpu_s"`
	MiB      float64 `json:"rss_mib"`
	Requests float64 `json:"requests"`
}

func (c cost) String() string {
	return fmt.Sprintf("%.3f s (%.3f s of CPU), %.0f MiB, %.0f requests", c.Seconds, c.CPU, c.MiB, c.Requests)
}

func medians(costs []cost) cost {
	var seconds, cpu, mib, requests []float64
	for _, c := range costs {
		seconds, cpu, mib, requests = append(seconds, c.Seconds), append(cpu, c.CPU), append(mib, c.MiB), append(requests, c.Requests)
	}
	return cost{median(seconds), median(cpu), median(mib), median(requests)}
}

// launcherWord, as the first argument, has this program [launch] the rest. Linux counts a parent's
// memory toward its child's peak, so the process that holds a simulator cannot do the measuring.
const launcherWord = "launch"

// launch runs a command, prints its cost as JSON if it succeeds, and returns an exit status.
func launch(command []string) int {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, os.Interrupt, syscall.SIGTERM)
	began := time.Now()
	err := cmd.Start()
	if err == nil {
		go func() {
			<-ended
			_ = cmd.Process.Kill() // it may have ended
		}()
		err = cmd.Wait()
	}
	if err == nil {
		state := cmd.ProcessState
		err = json.NewEncoder(os.Stdout).Encode(cost{
			Seconds: time.Since(began).Seconds(), CPU: (state.UserTime() + state.SystemTime()).Seconds(), MiB: peakMiB(state),
		})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
