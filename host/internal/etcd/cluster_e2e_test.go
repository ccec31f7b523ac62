//go:build linux && e2e

package etcd

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/internal/apiserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a real etcd on loopback. The member on the machine "a" is named "node-a".
type rig struct {
	*testing.T
	program, dir string
	ca           pki.Keyset
	servers      []*server
}

type server struct {
	Machine
	client, peer string
	// peers is the cluster that it first starts in, and state is "new" or "existing".
	peers, state string
	process      *exec.Cmd
}

// eachVersion runs a test on three members of each etcd in the bundle.
func eachVersion(t *testing.T, test func(r *rig, version string)) {
	for version, program := range apiserver.EtcdPrograms(t) {
		t.Run(version, func(t *testing.T) {
			r := &rig{T: t, program: program, dir: t.TempDir(), ca: must(pki.New(time.Now())).Etcd}
			ca := r.ca.PrimaryKey()
			own := apiserver.Pair{Certificate: ca.Public, Key: ca.Private}.Member(t)
			for name, content := range map[string]string{"ca": ca.Public, "crt": own.Certificate, "key": own.Key} {
				r.check(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
			}
			for _, name := range []string{"a", "b", "c"} {
				r.add(name)
			}
			for _, s := range r.servers {
				s.peers, s.state = r.peers(), "new"
				r.start(s)
			}
			r.await("a healthy, b healthy, c healthy")
			test(r, version)
		})
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func freeAddress(ip string) string {
	listener := must(net.Listen("tcp", ip+":0"))
	defer listener.Close()
	return listener.Addr().String()
}

func (r *rig) add(name string) *server {
	ip := fmt.Sprintf("127.0.0.%d", 11+len(r.servers))
	s := &server{Machine: Machine{Name: name, Node: "node-" + name, IP: ip}, client: freeAddress(ip), peer: "http://" + freeAddress(ip)}
	s.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.client)
	}
	r.servers = append(r.servers, s)
	r.Cleanup(s.kill)
	return s
}

func (r *rig) peers() string {
	var peers []string
	for _, s := range r.servers {
		peers = append(peers, s.Node+"="+s.peer)
	}
	return strings.Join(peers, ",")
}

func (r *rig) start(s *server) {
	s.process = exec.Command(r.program, "--name", s.Node, "--data-dir", s.Name, "--listen-client-urls", "https://"+s.client,
		"--advertise-client-urls", "https://"+s.client, "--listen-peer-urls", s.peer, "--initial-advertise-peer-urls", s.peer,
		"--initial-cluster", s.peers, "--initial-cluster-state", s.state, "--client-cert-auth", "--trusted-ca-file=ca", "--cert-file=crt", "--key-file=key")
	s.process.Dir, s.process.Env, s.process.SysProcAttr = r.dir, []string{}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	r.check(s.process.Start())
}

func (s *server) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

func (r *rig) cluster() *Cluster {
	var machines []Machine
	for _, s := range r.servers {
		machines = append(machines, s.Machine)
	}
	return must(New(r.ca, machines))
}

// await returns the members, once they are as described.
func (r *rig) await(want string) (members []Member) {
	r.Helper()
	r.check(persist(r.Context(), time.Minute, func(ctx context.Context) (err error) {
		if members, err = r.cluster().Members(ctx); err == nil && describe(members) != want {
			err = fmt.Errorf("want %q, got %+v", want, members)
		}
		return err
	}))
	return members
}

func describe(members []Member) string {
	var each []string
	for _, m := range members {
		text := m.Machine
		if m.Learner {
			text += " learner"
		}
		if m.Healthy {
			text += " healthy"
		}
		each = append(each, text)
	}
	return strings.Join(each, ", ")
}

func leaders(members []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.Leader })
}

// send makes a request that Slipway itself never does.
func (r *rig) send(to *server, path string, request map[string]any) {
	r.Helper()
	r.check(persist(r.Context(), time.Minute, func(ctx context.Context) error { return tell(ctx, r.cluster(), to.Machine, path, request) }))
}

func (r *rig) contains(text, want string) {
	r.Helper()
	if !strings.Contains(text, want) {
		r.Errorf("want %q in %q", want, text)
	}
}
