//go:build linux && e2e

package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/pki"
)

func TestE2EShrinkingToOneMember(t *testing.T) {
	eachVersion(t, func(r *rig, version string) {
		members := r.await("a healthy, b healthy, c healthy")
		for _, to := range []Member{members[1], members[0], members[0]} {
			r.check(r.cluster().MoveLeader(r.Context(), to.ID))
			if got := leaders(r.await("a healthy, b healthy, c healthy")); len(got) != 1 || got[0].ID != to.ID || got[0].Version != version || got[0].Name != "node-"+to.Machine {
				r.Fatalf("want %s to lead, got %+v", to.Machine, got)
			}
		}
		// The members have not been connected for five seconds yet, and a leads.
		for range 2 {
			r.check(r.cluster().RemoveMember(r.Context(), members[0].ID))
		}
		r.await("b healthy, c healthy")
		r.check(r.cluster().RemoveMember(r.Context(), members[2].ID))
		r.await("b healthy")

		short, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if err := r.cluster().RemoveMember(short, members[1].ID); err == nil {
			r.Error("the last member was removed")
		}
		r.await("b healthy")
	})
}

func TestE2ELostMembers(t *testing.T) {
	eachVersion(t, func(r *rig, _ string) {
		a, b, c := r.servers[0], r.servers[1], r.servers[2]
		a.kill()
		a.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() } // it is off
		members := r.await("a, b healthy, c healthy")
		r.check(r.cluster().RemoveMember(r.Context(), members[0].ID))
		r.send(b, "kv/put", map[string]any{"key": []byte("late"), "value": []byte("written after a left")})

		// With c down too, there is no quorum.
		c.kill()
		a.Dial = nil
		members = r.await("b, c")
		r.contains(members[0].Fault, "not part of a quorum")
		r.contains(members[1].Fault, "refused")
		if len(leaders(members)) > 0 {
			r.Errorf("there is a leader in %+v", members)
		}
		var snapshot bytes.Buffer
		if r.check(r.cluster().Snapshot(r.Context(), &snapshot)); !bytes.Contains(snapshot.Bytes(), []byte("written after a left")) {
			r.Error("the snapshot is not the survivor's")
		}
	})
}

func TestE2ELearner(t *testing.T) {
	eachVersion(t, func(r *rig, _ string) {
		d := r.add("d")
		r.send(r.servers[0], "cluster/member/add", map[string]any{"peerURLs": []string{d.peer}, "isLearner": true})
		r.contains(r.await("a healthy, b healthy, c healthy, d learner")[3].Fault, "it has not started")
		d.peers, d.state = r.peers(), "existing"
		r.start(d)
		learner := r.await("a healthy, b healthy, c healthy, d learner healthy")[3]
		d.kill()
		d.Dial = nil
		r.contains(r.await("a healthy, b healthy, c healthy, d learner")[3].Fault, "its machine is gone")
		r.check(r.cluster().RemoveMember(r.Context(), learner.ID))
		r.await("a healthy, b healthy, c healthy")
	})
}

func TestE2ESnapshotUnderAnAlarm(t *testing.T) {
	eachVersion(t, func(r *rig, _ string) {
		value := bytes.Repeat([]byte("0123456789"), 50_000)
		r.send(r.servers[0], "kv/put", map[string]any{"key": []byte("long"), "value": value})
		id := r.await("a healthy, b healthy, c healthy")[0].ID
		r.send(r.servers[0], "maintenance/alarm", map[string]any{"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": fmt.Sprint(id)})
		r.contains(r.await("a, b, c")[1].Fault, "the alarm NOSPACE;")

		var snapshot bytes.Buffer
		r.check(r.cluster().Snapshot(r.Context(), &snapshot))
		database, hash := snapshot.Bytes()[:snapshot.Len()-sha256.Size], snapshot.Bytes()[snapshot.Len()-sha256.Size:]
		if sum := sha256.Sum256(database); !bytes.Equal(sum[:], hash) || !bytes.Contains(database, value) {
			r.Error("the snapshot lacks its hash or the last write")
		}

		r.ca = must(pki.New(time.Now())).Etcd
		r.contains(fmt.Sprint(r.cluster().Snapshot(r.Context(), io.Discard)), "no member of etcd answers: a: tls: failed to verify certificate")
	})
}
