//go:build e2e && linux

package state

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/internal/apiserver"
)

type secretSite struct{ *apiserver.Server }

func (s secretSite) kubectl(t *testing.T, input, args string) string {
	t.Helper()
	cmd := s.Kubectl(strings.Fields(args)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func secretAt(path string) opener {
	return func(options Options) Store { return Open(must(ParseLocation("kubernetes://"+path)), options) }
}

func TestE2EStateInASecret(t *testing.T) {
	token := rand.Text()
	site := secretSite{apiserver.Start(t, apiserver.Options{Tokens: map[string]string{token: "operator"}})}
	config, path := must(clientcmd.LoadFromFile(site.Kubeconfig)), filepath.Join(t.TempDir(), "kubeconfig")
	config.AuthInfos["operator"] = &clientcmdapi.AuthInfo{Token: token}
	config.Contexts["operator"] = &clientcmdapi.Context{Cluster: "test", AuthInfo: "operator"}
	check(clientcmd.WriteToFile(*config, path))
	t.Setenv("KUBECONFIG", path)

	t.Run("contract", func(t *testing.T) {
		runContract(t, func() opener { return secretAt("default/" + NewID()) }, contract, sharedContract)
	})
	t.Run("with the rights in the manual", func(t *testing.T) {
		s, options := fresh()
		store := secretAt("ops/prod?context=operator")(options)
		_, err := store.Load(t.Context())
		expectError(t, err, "forbidden", "the verb get")
		_, err = secretAt("ops/prod")(options).Lock(t.Context(), "apply")
		expectError(t, err, "kubectl create namespace ops")
		site.kubectl(t, "", "create namespace ops")
		site.kubectl(t, documented("yaml"), "create -f -")
		site.kubectl(t, "", "-n ops create rolebinding operator --role slipway-state --user operator")
		for _, err := store.Load(t.Context()); isRefusal(err); _, err = store.Load(t.Context()) {
			time.Sleep(20 * time.Millisecond)
		}
		save(t, store, s, serial(1))
		lock := must(store.Lock(t.Context(), "destroy"))
		check(lock.Erase())
		lock.Release()
		if left := site.kubectl(t, "", "-n ops get secrets -o name"); left != "" {
			t.Errorf("destroy leaves %s", left)
		}
	})
	t.Run("others may label it, and cannot delete it by accident", func(t *testing.T) {
		s, options := fresh()
		store := secretAt("default/shared")(options)
		lock := must(store.Lock(t.Context(), "apply"))
		writer := lock.Writer(s)
		check(writer.Update(serial(1)))
		site.kubectl(t, "", "label secret shared team=web")
		site.kubectl(t, "", "delete secret shared --wait=false")
		check(writer.Update(serial(2)))
		lock.Release()
		expectSerial(t, store, 2)
		if found := site.kubectl(t, "", "get secrets -o name -l team=web,"+SecretMark+"=shared"); found != "secret/shared\n" {
			t.Errorf("its labels find %q", found)
		}
		lock = must(store.Lock(t.Context(), "destroy"))
		check(lock.Erase())
		lock.Release()
		if left := site.kubectl(t, "", "get secret shared --ignore-not-found"); left != "" {
			t.Errorf("destroy leaves %s", left)
		}
	})
	t.Run("a move from one that is being deleted may be cut short", func(t *testing.T) { testMoveFromDeleted(t, site) })
	t.Run("mistakes", func(t *testing.T) {
		site.kubectl(t, "", "create secret generic password --from-literal a=b")
		for path, want := range map[string]string{"default/password": "holds no state", "default/a?context=absent": "get-contexts"} {
			_, err := secretAt(path)(Options{}).Lock(t.Context(), "apply")
			expectError(t, err, want)
		}
	})
	t.Run("5,000 machines fit, and what does not is refused", testSecretSize)
}

func testMoveFromDeleted(t *testing.T, site secretSite) {
	keys, recipient := person()
	options := MoveOptions{Keys: keys}
	for steps := 0; ; steps++ {
		name := fmt.Sprint("deleted-", steps)
		open, to := secretAt("default/"+name), InFolder(t.TempDir())
		plant(t, open(Options{}), NewID(), recipient)
		site.kubectl(t, "", "delete secret --wait=false "+name)
		cut := cutMove(t, open(Options{}), to, steps, options)
		if cut != nil {
			if _, err := Move(t.Context(), open(Options{}), to, options); err != nil {
				t.Fatalf("after %d steps and %v: %v", steps, cut, err)
			}
		}
		expectSerial(t, to, 0)
		if left := site.kubectl(t, "", "get secret --ignore-not-found "+name); left != "" {
			t.Errorf("after %d steps, the move leaves %s", steps, left)
		}
		if cut == nil {
			return
		}
	}
}

func testSecretSize(t *testing.T) {
	s, options := fresh()
	options.Lease = MaxLease
	store := secretAt("default/large")(options)
	lock := must(store.Lock(t.Context(), "apply"))
	defer lock.Release()
	writer := lock.Writer(s)
	s.Secrets.HostKeys = map[string]HostKeys{}
	grow := func(by int, made bool) error {
		return writer.Update(func(s *State) {
			for range by {
				n, key := len(s.Roster.Machines), must(pki.NewSSHKey())
				name := "production-workers-" + NewID()[:5]
				m := &Machine{Machine: abi.Machine{Name: name, Pool: "workers", Role: abi.RoleWorker, Zone: fmt.Sprint("eu-central-", n%3)}, Slot: n, HostKey: key.Public}
				if made {
					m.Stage, m.Node, m.NodeIP, m.Pause = Checked, name, fmt.Sprintf("10.0.%d.%d", n*7%251, n%256), "registry.k8s.io/pause:3.10.1"
					m.Created, m.Marks = time.Now().Add(time.Duration(n)*time.Second), Marks{Labels: map[string]string{"example.com/tier": "front"}}
				} else {
					first := must(pki.NewSSHKey())
					m.Stage, m.FirstHostKey, s.Secrets.HostKeys[name] = Named, first.Public, HostKeys{First: first.Private, Final: key.Private}
				}
				s.Roster.Machines = append(s.Roster.Machines, m)
			}
			s.Roster.Serial = len(s.Roster.Machines)
		})
	}
	size := func() int { return len(squeeze(must(lock.stored()))) }
	check(grow(5000, true))
	steady := size()
	document := must(openWhole(must(lock.stored()), "the store", options.Keys))
	if values := bytes.Count(document, []byte(",")); len(document) > maxDocument/4 || values > maxValues/4 {
		t.Errorf("5,000 nodes unpack to %d KiB and %d values, which leaves too little room", len(document)>>10, values)
	} else {
		t.Logf("5,000 nodes unpack to %d KiB and %d values", len(document)>>10, values)
	}
	check(grow(500, false))
	t.Logf("5,000 nodes take %d KiB, and a machine being made %d bytes", steady>>10, (size()-steady)/500)
	expectError(t, grow(1000, false), "a Secret has room for", "state move")
	if err := lock.Check(); err != nil {
		t.Error(err)
	}
	expectSerial(t, secretAt("default/large")(options), 5500)
}
