//go:build linux

package kubevirtsim

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The kinds of object in a namespace, by the names that URLs have for them.
const (
	Machines    = "virtualmachines"
	Instances   = "virtualmachineinstances"
	DataVolumes = "datavolumes"
	Services    = "services"
	Secrets     = "secrets"
	Policies    = "networkpolicies"
)

// Kinds lists them.
var Kinds = []string{Machines, Instances, DataVolumes, Services, Secrets, Policies}

var roots = map[string]string{
	Machines: "/apis/kubevirt.io/v1", Instances: "/apis/kubevirt.io/v1", DataVolumes: "/apis/cdi.kubevirt.io/v1beta1",
	Services: "/api/v1", Secrets: "/api/v1", "resourcequotas": "/api/v1", Policies: "/apis/networking.k8s.io/v1",
	"roles": "/apis/rbac.authorization.k8s.io/v1", "rolebindings": "/apis/rbac.authorization.k8s.io/v1",
}

// Conditions say how a namespace behaves. The zero value is a calm one.
type Conditions struct {
	// PageSize, unless zero, is the most items in a page, and Shuffle reorders them.
	PageSize int
	Shuffle  bool
	// Lag keeps what a client has made out of its lists, which a real server never does.
	Lag time.Duration
	// Expire makes every continued list one that began before etcd was last compacted.
	Expire bool
	// Withdrawn is an instance type that is gone, as this namespace sees it.
	Withdrawn string
	// TooLarge is an amount of memory, such as "64Gi", for which a quota refuses a VM's pod.
	TooLarge string
}

// Namespace is one test's part of the infrastructure. As a handler it is the API
// server's front, which adds the webhook and runs the controllers.
type Namespace struct {
	*Infrastructure
	Name string

	mu         sync.Mutex
	conditions Conditions
	violations []string
	// born has the time at which a client made each object, by its UID.
	born map[string]time.Time
	// dirty lists the objects that the controllers have yet to look at.
	dirty []reference

	// work is held while the controllers run.
	work      sync.Mutex
	addresses int
}

type reference struct{ kind, name string }

// Namespace makes a new one, and returns once the token's bearer has rights in it.
func (i *Infrastructure) Namespace() (*Namespace, error) {
	n := &Namespace{Infrastructure: i, Name: fmt.Sprint("tenant-", i.namespaces.Add(1)), born: map[string]time.Time{}}
	err := errors.Join(
		i.Do("POST", "/api/v1/namespaces", named(n.Name, Object{}), nil),
		i.Do("POST", n.Path("roles"), named(user, Object{"rules": i.rules}), nil),
		i.Do("POST", n.Path("rolebindings"), binding("Role"), nil))
	if err != nil {
		return nil, err
	}
	question := Object{"spec": Object{"user": user, "resourceAttributes": Object{"namespace": n.Name, "verb": "list", "resource": Services}}}
	return n, await(func() error {
		var review struct{ Status struct{ Allowed bool } }
		if err := i.Do("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", question, &review); err != nil || review.Status.Allowed {
			return err
		}
		return errors.New("the Role does not let its user list Services")
	})
}

// Path is the URL path of a kind's objects.
func (n *Namespace) Path(kind string) string {
	return roots[kind] + "/namespaces/" + n.Name + "/" + kind
}

// Change edits the conditions.
func (n *Namespace) Change(edit func(*Conditions)) { n.locked(func() { edit(&n.conditions) }) }

func (n *Namespace) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *Namespace) current() (c Conditions) {
	n.locked(func() { c = n.conditions })
	return c
}

// Violations lists the requests that were malformed, warned of, beyond the user's
// rights or not under strict validation, and whatever went wrong in the simulator.
func (n *Namespace) Violations() (all []string) {
	n.locked(func() { all = slices.Clone(n.violations) })
	return all
}

func (n *Namespace) violate(format string, args ...any) {
	n.locked(func() { n.violations = append(n.violations, fmt.Sprintf(format, args...)) })
}

// List returns a kind's objects, once the controllers have caught up.
func (n *Namespace) List(kind string) ([]unstructured.Unstructured, error) {
	n.reconcile()
	var list unstructured.UnstructuredList
	err := n.Do("GET", n.Path(kind), nil, &list)
	return list.Items, err
}

// Write changes an object as the administrator, and leaves the rest to the controllers.
// The name is left out of the URL of a POST.
func (n *Namespace) Write(method, kind, name string, body any) error {
	path := n.Path(kind)
	if method != "POST" {
		path += "/" + name
	}
	defer n.touch(kind, name)
	return n.Do(method, path, body, nil)
}

func (n *Namespace) touch(kind, name string) {
	n.locked(func() {
		if r := (reference{kind, name}); !slices.Contains(n.dirty, r) {
			n.dirty = append(n.dirty, r)
		}
	})
}

// SetQuota has the server's own admission limit the number of VMs, of which there
// must be none yet. Zero lifts the limit.
func (n *Namespace) SetQuota(machines int) error {
	const counted, name = "count/virtualmachines.kubevirt.io", "vms"
	path := n.Path("resourcequotas")
	if machines == 0 {
		return n.Do("DELETE", path+"/"+name, nil, nil)
	}
	hard := Object{counted: fmt.Sprint(machines)}
	return errors.Join(
		n.Do("POST", path, named(name, Object{"spec": Object{"hard": hard}}), nil),
		n.Do("PATCH", path+"/"+name+"/status", Object{"status": Object{"hard": hard, "used": Object{counted: "0"}}}, nil))
}
