//go:build e2e && linux

package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/internal/apiserver"
)

// standIn is an engine for what takes a running Kubernetes, or a bug. Its store, and all else that the controller touches, are real.
type standIn struct {
	pki *pki.PKI

	mu     sync.Mutex
	tenant *tenant.Tenant
	calls  map[string]int
	// faults maps a method to what it does first.
	faults map[string]func(context.Context) error
	// due is when its one machine, which is not ready, is replaced. It is zero while that is ready.
	due time.Time
}

func (s *standIn) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *standIn) call(ctx context.Context, method string) error {
	var fault func(context.Context) error
	s.with(func() { s.calls[method]++; fault = s.faults[method] })
	if fault != nil {
		return fault(ctx)
	}
	return nil
}

func (s *standIn) called(method string) (n int) {
	s.with(func() { n = s.calls[method] })
	return n
}

func (s *standIn) fault(method string, fault func(context.Context) error) {
	s.with(func() { s.faults[method] = fault })
}

func (*standIn) Close() {}

func (*standIn) Endpoint(context.Context) (string, error) { return "https://api.invalid", nil }

func (s *standIn) Plan(ctx context.Context, _ host.PlanOptions) (*host.Plan, error) {
	return &host.Plan{}, s.call(ctx, "Plan")
}

func (s *standIn) Apply(ctx context.Context, options host.ApplyOptions) (*host.Plan, error) {
	var t *tenant.Tenant
	s.with(func() { t = s.tenant })
	lock, err := t.Store.Lock(ctx, "apply")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	plan := &host.Plan{Changes: []host.Change{{Action: host.ActionCreate, Kind: "server", Name: "one"}}}
	recipient, _, err := state.Keyring{Text: t.Key}.Recipient()
	if err = errors.Join(err, options.Confirm(plan)); err != nil {
		return nil, err
	}
	made := &state.State{Cluster: abi.Cluster{Name: "demo", ID: "abcdefghijkl"}, Initialised: true, Recipients: []string{recipient}, Secrets: &state.Secrets{PKI: s.pki}}
	if err := lock.Writer(made).Update(func(*state.State) {}); err != nil {
		return nil, err
	}
	stopped, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-options.Stop
		cancel()
	}()
	return plan, s.call(stopped, "Apply")
}

func (s *standIn) Destroy(ctx context.Context, _ host.DestroyOptions) (*host.Plan, error) {
	var store state.Store
	s.with(func() { store = s.tenant.Store })
	lock, err := store.Lock(ctx, "destroy")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	return &host.Plan{}, lock.Erase()
}

func (s *standIn) Kubeconfig(ctx context.Context, options host.KubeconfigOptions) ([]byte, error) {
	text, err := s.kubeconfig(options.TTL)
	return text, errors.Join(err, s.call(ctx, "Kubeconfig"))
}

func (s *standIn) kubeconfig(ttl time.Duration) ([]byte, error) {
	key, err := s.pki.Kubernetes.Issue(pki.Client{Name: "admin"}, time.Now(), ttl)
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{AuthInfos: map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: []byte(key.Public)}}})
}

func (s *standIn) Backup(ctx context.Context, options host.BackupOptions) (*host.Backup, error) {
	if err := s.call(ctx, "Backup"); err != nil {
		return nil, err
	}
	return &host.Backup{Name: fmt.Sprintf("%d-of-%d", s.called("Backup"), options.Keep), Time: time.Now()}, nil
}

func (s *standIn) Status(ctx context.Context) (status *host.Status, _ error) {
	s.with(func() { status = &host.Status{Machines: []host.MachineStatus{{Name: "one", Ready: s.due.IsZero()}}} })
	return status, s.call(ctx, "Status")
}

// Heal goes on until it is stopped, as the engine's watch does.
func (s *standIn) Heal(ctx context.Context, options host.HealOptions) (*host.HealReport, error) {
	defer func() { <-options.Stop }()
	sick := host.UnhealthyMachine{Name: "one", Reason: "its Node is not Ready"}
	s.with(func() { sick.Due = s.due })
	if err := s.call(ctx, "Heal"); err != nil {
		options.Watch(&host.HealReport{Unhealthy: []host.UnhealthyMachine{sick}}, err)
		return nil, nil //nolint:nilerr // a watch tells its errors, and does not return them
	}
	options.Watch(&host.HealReport{Unhealthy: []host.UnhealthyMachine{sick}}, nil)
	select {
	case <-options.Stop:
	case <-time.After(time.Until(sick.Due)):
		plan := host.Plan{Changes: []host.Change{{Action: host.ActionDelete, Kind: "server", Name: "one"}}}
		err := options.Confirm(&plan)
		s.with(func() { s.due, sick.Repair = time.Time{}, true })
		options.Watch(&host.HealReport{Plan: plan, Unhealthy: []host.UnhealthyMachine{sick}}, err)
	}
	return nil, nil
}

// bench is a management cluster, with a namespace and a stand-in for each Cluster.
type bench struct {
	config   *rest.Config
	core     typedcorev1.CoreV1Interface
	clusters dynamic.NamespaceableResourceInterface
	standIns sync.Map
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBench(t *testing.T) *bench {
	server := apiserver.Start(t, apiserver.Options{})
	crd, err := api.CRD()
	check(t, err)
	text, err := crd.MarshalJSON()
	check(t, err)
	for _, args := range []string{"create --filename -", "wait --for=condition=Established --timeout=4m --filename -", "create namespace " + api.DefaultNamespace} {
		cmd := server.Kubectl(strings.Fields(args)...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(string(text)), t.Output()
		check(t, cmd.Run())
	}
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig)
	check(t, err)
	config.QPS = -1
	return &bench{config: config, core: typedcorev1.NewForConfigOrDie(config), clusters: dynamic.NewForConfigOrDie(config).Resource(api.Resource)}
}

// run starts a controller, and returns the way to stop it.
func (b *bench) run(t *testing.T, deadline time.Duration) (stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	stopped, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- Run(context.Background(), Options{
			Settings: api.Settings{Resync: time.Second, Lease: time.Minute, Deadline: deadline},
			Config:   b.config, Listener: listener, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Stop: stopped,
			open: func(_ context.Context, given *tenant.Tenant, _ host.Options) (engine, error) {
				found, _ := b.standIns.Load(given.Namespace)
				s := found.(*standIn)
				s.with(func() { s.tenant = given })
				return s, nil
			},
		})
	}()
	stop = sync.OnceFunc(func() {
		close(stopped)
		check(t, <-ended)
	})
	t.Cleanup(stop)
	return stop
}

// subject is one Cluster.
type subject struct {
	*standIn
	t       *testing.T
	client  dynamic.ResourceInterface
	secrets typedcorev1.SecretInterface
	events  typedcorev1.EventInterface
}

func (b *bench) subject(t *testing.T, namespace string) *subject {
	_, err := b.core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	check(t, err)
	s := &standIn{calls: map[string]int{}, faults: map[string]func(context.Context) error{}}
	s.pki, err = pki.New(time.Now())
	check(t, err)
	b.standIns.Store(namespace, s)
	return &subject{s, t, b.clusters.Namespace(namespace), b.core.Secrets(namespace), b.core.Events(namespace)}
}

func (s *subject) create() {
	object, err := (&api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}, File: api.File{"provider": "hetzner"}}).Encode()
	check(s.t, err)
	_, err = s.client.Create(s.t.Context(), object, metav1.CreateOptions{})
	check(s.t, err)
}

func (s *subject) patch(patch string, subresources ...string) {
	_, err := s.client.Patch(s.t.Context(), "demo", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	check(s.t, err)
}

func (s *subject) get() *api.Cluster {
	object, err := s.client.Get(s.t.Context(), "demo", metav1.GetOptions{})
	check(s.t, err)
	cluster, err := api.Decode(object)
	check(s.t, err)
	return cluster
}

func (s *subject) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s; the status is %+v", what, s.get().Status)
		}
	}
}

// awaitCondition takes the start of "STATUS REASON: MESSAGE".
func (s *subject) awaitCondition(kind, want string) {
	s.t.Helper()
	s.await(kind+" "+want, func() bool {
		cluster := s.get()
		c := conditionOf(cluster.Status, kind)
		return c.ObservedGeneration == cluster.Generation && strings.HasPrefix(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message), want)
	})
}

func (s *subject) awaitResyncs(n int) {
	s.t.Helper()
	n += s.called("Plan")
	s.await("resyncs", func() bool { return s.called("Plan") > n })
}

func (s *subject) expectCalls(method string, want int) {
	s.t.Helper()
	if got := s.called(method); got != want {
		s.t.Errorf("%s was called %d times, want %d", method, got, want)
	}
}

func TestE2EUpkeep(t *testing.T) {
	b := newBench(t)
	t.Run("one controller", func(t *testing.T) {
		b.run(t, time.Hour)
		for name, test := range map[string]func(*subject){"kubeconfig": testKubeconfig, "heal": testHeal, "panic": testPanic, "pause": testPause, "key": b.testKey} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(b.subject(t, name))
			})
		}
	})
	t.Run("backups", func(t *testing.T) { testBackups(b.subject(t, "backups"), func() func() { return b.run(t, time.Hour) }) })
	t.Run("deadline", func(t *testing.T) {
		s := b.subject(t, "deadline")
		s.fault("Apply", hangs)
		s.create()
		b.run(t, 3*time.Second)
		s.awaitCondition(api.Ready, "False DeadlineExceeded: the pass was stopped at its deadline of 3s")
		s.fault("Apply", nil)
		s.awaitCondition(api.Ready, "True Ready")
	})
}

func hangs(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func testKubeconfig(s *subject) {
	t, ctx := s.t, s.t.Context()
	theirs := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "demo-kubeconfig"}, Data: map[string][]byte{"value": []byte("theirs")}}
	_, err := s.secrets.Create(ctx, theirs, metav1.CreateOptions{})
	check(t, err)
	read := func() []byte {
		secret, _ := s.secrets.Get(ctx, theirs.Name, metav1.GetOptions{}) // one that is missing has no data
		return secret.Data["value"]
	}
	fresh := func() bool { return time.Until(expiryOf(read())) > 29*24*time.Hour }
	s.create()
	s.awaitCondition(api.Ready, "False SecretNameTaken")
	if got := string(read()); got != "theirs" {
		t.Fatalf("another's Secret now has %q", got)
	}
	check(t, s.secrets.Delete(ctx, theirs.Name, metav1.DeleteOptions{}))
	s.awaitCondition(api.Ready, "True Ready")
	if status := s.get().Status; !fresh() || !status.Kubeconfig.Expires.Time.Equal(expiryOf(read())) || status.ReadyMachines != 1 || status.Endpoint != "https://api.invalid" {
		t.Errorf("the status is %+v, and the kubeconfig expires at %s", status, expiryOf(read()))
	}

	age := func(left time.Duration) {
		text, err := s.kubeconfig(left)
		check(t, err)
		patch, err := json.Marshal(corev1.Secret{Data: map[string][]byte{"value": text}})
		check(t, err)
		_, err = s.secrets.Patch(ctx, theirs.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		check(t, err)
	}
	age(16 * 24 * time.Hour)
	s.awaitResyncs(2)
	s.expectCalls("Kubeconfig", 1)
	s.expectCalls("Apply", 1)
	s.expectCalls("Heal", 0)
	age(14 * 24 * time.Hour)
	s.await("a renewal", fresh)
}

func testHeal(s *subject) {
	s.create()
	s.awaitCondition(api.Ready, "True Ready")
	// One that is due much later holds no pass, and one that has to be kept says why.
	s.with(func() { s.due = time.Now().Add(time.Hour) })
	s.awaitCondition(api.Ready, "False Unhealthy: one: its Node is not Ready; it may be replaced at ")
	s.awaitResyncs(1)
	s.fault("Heal", func(context.Context) error { return errors.New("too many are unhealthy") })
	s.awaitCondition(api.Ready, "False Unhealthy: too many are unhealthy")

	// A spec that cannot be applied does not keep a machine from being replaced.
	s.fault("Apply", func(context.Context) error { return errors.New("out of stock") })
	s.patch(`{"spec": {"tags": {"a": "b"}}}`)
	s.awaitCondition(api.Ready, "False ApplyFailed: out of stock")
	s.with(func() { s.due, s.faults["Heal"] = time.Now().Add(5*time.Second), nil })
	s.awaitCondition(api.Healthy, "True Healthy")
	s.await("the event", func() bool {
		events, err := s.events.List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=Healed"})
		return err == nil && len(events.Items) == 1 && events.Items[0].Message == "one was replaced: its Node is not Ready"
	})
	s.fault("Apply", nil)
	s.awaitCondition(api.Ready, "True Ready")
}

func testPanic(s *subject) {
	s.fault("Apply", func(context.Context) error { panic("on purpose") })
	s.create()
	s.awaitCondition(api.Ready, "False Failed: the controller has met a bug of its own")
	s.fault("Apply", nil)
	s.awaitCondition(api.Ready, "True Ready")
}

func testPause(s *subject) {
	s.fault("Apply", hangs)
	s.create()
	s.await("the apply", func() bool { return s.called("Apply") == 1 })
	s.patch(`{"spec": {"fleet": {"paused": true}}}`)
	s.awaitCondition(api.Paused, "True")
	var store state.Store
	s.with(func() { store = s.tenant.Store })
	if holder, err := store.Holder(s.t.Context()); holder != "" || err != nil {
		s.t.Errorf("at rest, the lock is held by %q: %v", holder, err)
	}
	if synced := conditionOf(s.get().Status, api.Synced); synced.Reason != reasonInterrupted {
		s.t.Errorf("at rest, Synced is %+v", synced)
	}
	s.fault("Apply", nil)
	s.patch(`{"spec": {"fleet": null}}`)
	s.awaitCondition(api.Ready, "True Ready")
}

// testKey has backups only for a while, and then a second Cluster of the name that has none.
func (b *bench) testKey(s *subject) {
	ctx, keys := s.t.Context(), api.Keys{Secrets: b.core.Secrets(api.DefaultNamespace)}
	for _, patches := range [][]string{{`{"spec": {"backups": "s3://bucket/demo"}}`, `{"spec": {"backups": null}}`}, {`{}`}} {
		s.create()
		for _, patch := range patches {
			s.patch(patch)
			s.awaitCondition(api.Ready, "True Ready")
		}
		check(s.t, s.client.Delete(ctx, "demo", metav1.DeleteOptions{}))
		s.await("the end", func() bool {
			left, err := s.client.List(ctx, metav1.ListOptions{})
			return err == nil && len(left.Items) == 0
		})
		_, err := keys.Get(ctx, "key", "demo")
		check(s.t, err)
		if left, err := s.secrets.List(ctx, metav1.ListOptions{}); err != nil || len(left.Items) > 0 {
			s.t.Errorf("%d Secrets are left: %v", len(left.Items), err)
		}
	}
}

func testBackups(s *subject, run func() (stop func())) {
	stop := run()
	s.create()
	s.patch(`{"spec": {"fleet": {"backups": {"every": "24h", "keep": 7}}}}`)
	s.awaitCondition(api.BackedUp, "False InvalidSpec: spec.fleet.backups: the backups have nowhere to go")
	s.patch(`{"spec": {"backups": "s3://bucket/demo"}}`)
	s.awaitCondition(api.BackedUp, "True BackedUp: The last backup is 1-of-7.")
	stop()

	// A restart neither applies nor backs up again.
	applies := s.called("Apply")
	stop = run()
	s.awaitResyncs(2)
	s.expectCalls("Backup", 1)
	s.expectCalls("Apply", applies)
	stop()

	// One that came due meanwhile is taken. Its failure leaves the cluster ready.
	s.patch(fmt.Sprintf(`{"status": {"lastBackup": {"time": %q}}}`, time.Now().Add(-25*time.Hour).Format(time.RFC3339)), "status")
	s.fault("Backup", func(context.Context) error { return errors.New("no such bucket") })
	run()
	s.awaitCondition(api.BackedUp, "False BackupFailed: no such bucket")
	s.awaitCondition(api.Ready, "True Ready")
	s.fault("Backup", nil)
	s.awaitCondition(api.BackedUp, "True BackedUp")
	if last := s.get().Status.LastBackup; time.Since(last.Time.Time) > time.Hour {
		s.t.Errorf("the last backup is %+v", last)
	}
}
