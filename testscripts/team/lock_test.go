//go:build e2e && linux

package team

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	shortLease = "SLIPWAY_LEASE=12s"
	twoWorkers = "workers.general.count = 2\n"
)

func (s *site) twentyApplies(t *testing.T) {
	c := s.newCluster(t, "")
	c.writeFile(inS3(), twoWorkers)
	c.run("state", "key")
	// The first holder is kept at work until all the others have come to the lock.
	held, open := c.newGate("GET ")
	var applies []*process
	for range 20 {
		applies = append(applies, c.command(held, nil, apply...).start())
	}
	await(t, "nineteen find the lock taken", func() bool {
		return len(slices.DeleteFunc(slices.Clone(applies), func(p *process) bool { return !strings.Contains(p.said(), "(slipway apply, process ") })) >= len(applies)-1
	})
	open()

	builders := 0
	for _, p := range applies {
		if err := p.Wait(); err != nil && !strings.Contains(p.said(), "the cluster is locked by ") {
			t.Errorf("%v\n%s", err, p.said())
		} else if err == nil && !strings.Contains(p.said(), "No changes.") {
			builders++
		}
	}
	if builders != 1 {
		t.Errorf("%d applies made changes", builders)
	}
	var turns []*process
	for _, r := range c.seen("") {
		if i := slices.Index(turns, r.from); i < 0 {
			turns = append(turns, r.from)
		} else if i != len(turns)-1 {
			t.Fatalf("process %d sent %s after process %d had begun", r.from.Process.Pid, r.line, turns[len(turns)-1].Process.Pid)
		}
	}
	c.expectWhole(3)
}

func (s *site) killedHolder(t *testing.T) {
	c := s.newCluster(t, inS3())
	held, _ := c.newGate("POST /servers")
	victim := c.command(held, []string{shortLease}, apply...).start()
	c.awaitRequest(victim, held.prefix)
	holder := fmt.Sprintf("(slipway apply, process %d, since ", victim.Process.Pid)
	// While it lives, it keeps the lock.
	c.command(gate{}, nil, apply...).start().fails(holder)

	check(t, victim.Process.Kill())
	_ = victim.Wait()
	if shown := c.run("state", "show"); !strings.Contains(shown, holder) {
		t.Errorf("the holder is not in:\n%s", shown)
	}
	if said := c.run(apply...); !strings.Contains(said, "If that has died, the lock lapses in") {
		t.Errorf("the next apply does not say why it waits:\n%s", said)
	}
	c.expectWhole(1)
}

// pausedHolder pauses an apply that has seen a worker to be missing, or has just asked for it.
func (s *site) pausedHolder(t *testing.T) {
	all(t, map[string]func(*testing.T){
		"before_its_first_write": func(t *testing.T) { s.pause(t, "GET /servers", shortLease, nil) },
		"after_a_write":          func(t *testing.T) { s.pause(t, "POST /servers", shortLease, nil) },
		// Its clock gives it no warning, so only the store's condition can stop it.
		"unaware": func(t *testing.T) { s.pause(t, "GET /servers", longLease, s.hurried(t)) },
		// It wakes to find a machine that its state does not list, and fails before any write.
		"unaware_while_reading": func(t *testing.T) { s.pause(t, "GET ", longLease, s.hurried(t)) },
	})
}

// pause stops an apply that is to add a worker, and wakes it once another has done that.
func (s *site) pause(t *testing.T, at, lease string, successor []string) {
	state := inS3()
	c := s.newCluster(t, "")
	c.writeFile(state, "workers.general.count = 1\n")
	c.run(apply...)
	c.writeFile(state, twoWorkers)
	held, open := c.newGate(at)
	sleeper := c.command(held, []string{lease}, apply...).start()
	c.awaitRequest(sleeper, at)
	check(t, sleeper.Process.Signal(syscall.SIGSTOP))
	open()
	c.command(gate{}, successor, apply...).start().succeeds()

	record, before := s.object(t, state+"/state.json"), len(c.seen(""))
	check(t, sleeper.Process.Signal(syscall.SIGCONT))
	sleeper.fails("the lock on the state was lost")
	if !bytes.Equal(record, s.object(t, state+"/state.json")) {
		t.Error("it wrote the state")
	}
	for _, r := range c.seen("")[before:] {
		if !strings.HasPrefix(r.line, "GET ") {
			t.Errorf("it sent %s", r.line)
		}
	}
	c.expectWhole(3)
}

func (s *site) unconditionalStore(t *testing.T) {
	c := s.newCluster(t, "")
	for _, ignored := range [][]string{{"If-Match", "If-None-Match"}, {"If-Match"}, {"If-None-Match"}} {
		c.writeFile(inS3(), "")
		c.command(gate{}, s.ignoring(t, ignored...), apply...).start().fails("does not honour conditional writes")
	}
	if sent := c.seen(""); len(sent) > 0 {
		t.Errorf("the cloud was sent %v", sent)
	}
	// The proxy itself is not what is refused.
	c.command(gate{}, s.ignoring(t), apply...).start().succeeds()
	c.command(gate{}, s.ignoring(t, "If-Match"), "state", "move", "--yes", "elsewhere").start().fails("does not honour conditional writes")
	c.expectWhole(1)
}

// object reads s3://bucket/key.
func (s *site) object(t *testing.T, address string) []byte {
	t.Helper()
	name, key, _ := strings.Cut(strings.TrimPrefix(address, "s3://"), "/")
	reply, err := s.s3.Client().GetObject(t.Context(), &s3.GetObjectInput{Bucket: &name, Key: &key})
	check(t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	check(t, err)
	return data
}
