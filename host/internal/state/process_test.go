package state

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const childVariable = "STATE_TEST_WRITE_TO"

func padding(serial int) string { return strings.Repeat(fmt.Sprint(serial%10), 200_000) }

// TestMain lets the test binary be a process that takes the lock and keeps writing.
func TestMain(m *testing.M) {
	store := folder(os.Getenv(childVariable))
	if store == "" {
		os.Exit(m.Run())
	}
	writer := must(store.Lock(context.Background(), "apply")).Writer(must(store.Load(context.Background())))
	for {
		check(writer.Update(func(s *State) { s.Roster.Serial++; s.File = padding(s.Roster.Serial) }))
		fmt.Println("saved") // which ends the process once the test is gone
	}
}

func startWriter(t *testing.T, store folder) (pid int, kill func()) {
	child := exec.CommandContext(t.Context(), must(os.Executable()))
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+store.String()), os.Stderr
	output := must(child.StdoutPipe())
	check(child.Start())
	kill = func() { _ = child.Process.Kill(); _ = child.Wait() }
	t.Cleanup(kill)
	must(bufio.NewReader(output).ReadString('\n'))
	return child.Process.Pid, kill
}

func TestTheLockNamesItsHolderAndLapsesWithIt(t *testing.T) {
	store, _, _ := saved(t)
	pid, kill := startWriter(t, store)
	_, err := store.Lock(t.Context(), "destroy")
	expectError(t, err, "locked by", "@"+must(os.Hostname()), fmt.Sprintf("slipway apply, process %d,", pid))
	kill()
	must(store.Lock(t.Context(), "destroy")).Release()
}

func TestAKilledWriterLeavesTheOldStateOrTheNew(t *testing.T) {
	store, keys, _ := saved(t)
	rng, last := rand.New(rand.NewPCG(1, 0)), 0
	for range 15 {
		_, kill := startWriter(t, store)
		// Whatever a reader sees meanwhile is what a kill at that moment would leave.
		for end := time.Now().Add(time.Duration(rng.IntN(30_000)) * time.Microsecond); time.Now().Before(end); {
			if file := must(os.ReadFile(store.path())); !strings.HasSuffix(string(file), "\n}\n") {
				t.Fatalf("read a part of the state, of %d bytes", len(file))
			}
		}
		kill()
		s := must(store.Load(t.Context()))
		if err := s.Unseal(keys); err != nil || s.Roster.Serial <= last || s.File != padding(s.Roster.Serial) {
			t.Fatalf("state %d, which follows %d, is not whole: %v", s.Roster.Serial, last, err)
		}
		last = s.Roster.Serial
	}
	must(store.Lock(t.Context(), "apply")).Release()
	if left := must(os.ReadDir(store.String())); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}
