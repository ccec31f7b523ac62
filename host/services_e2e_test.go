//go:build linux && e2e

package host

import (
	"errors"
	"fmt"
	"testing"

	"github.com/slipway/slipway/host/internal/graph"
)

func TestE2EDestroyWaitsForServices(t *testing.T) {
	n := newNimbus(t)
	management := n.startManagement()
	c := n.open(hostedCCM)
	stored := n.skipNodes(c)
	k := n.startKubernetes(stored)
	n.applyAll(c)
	for _, service := range [][3]string{{"default", "web", "LoadBalancer"}, {"kube-public", "shop", "LoadBalancer"}, {"default", "inner", "NodePort"}} {
		k.feed(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s, finalizers: [service.kubernetes.io/load-balancer-cleanup]},
			spec: {type: %s, ports: [{port: 80}]}}`, service[0], service[1], service[2]), "create", "-f", "-")
	}
	deleted := func() string {
		return k.do("get", "-A", "services", "-o", "jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}")
	}
	untouched := func() {
		t.Helper()
		management.do("-n", "tenant", "get", "deployment", "nimbus-ccm")
		n.locked(func() { n.lacks(fmt.Sprint(n.writes), "DELETE") })
	}
	destroy := func(stop <-chan struct{}) <-chan error {
		ended := make(chan error, 1)
		go func() {
			_, err := c.Destroy(t.Context(), DestroyOptions{Stop: stop})
			ended <- err
		}()
		return ended
	}

	t.Log("Nothing is deleted before the answer is yes.")
	_, err := c.Destroy(t.Context(), DestroyOptions{Confirm: func(*Plan) error { return errors.New("no") }})
	n.says(err, "no")
	n.same(deleted(), "")

	t.Log("A destroy that is stopped leaves the CCM and the machines for the next.")
	stop := make(chan struct{})
	ended := destroy(stop)
	n.eventually(func() string {
		if got := deleted(); got != "web shop" {
			return "the Services being deleted are: " + got
		}
		return ""
	})
	close(stop)
	if err := <-ended; !errors.Is(err, graph.ErrStopped) {
		t.Fatalf("got %v", err)
	}
	untouched()

	t.Log("The wait ends if the CCM releases nothing.")
	api, hangUp, err := c.visit(t.Context(), stored)
	n.check(err)
	defer hangUp()
	n.says((&servicesWait{api: api, note: func(string) {}}).step(t.Context()), "has not released default/web, kube-public/shop")

	t.Log("Otherwise it lasts until the last finalizer is gone.")
	notes := make(chan string, 100)
	c.onEvent = func(event Event) {
		if event.Message != "" {
			notes <- event.Message
		}
	}
	ended = destroy(nil)
	for _, step := range [][3]string{{"default/web, kube-public/shop", "default", "web"}, {"kube-public/shop", "kube-public", "shop"}} {
		select {
		case note := <-notes:
			n.same(note, "waiting for the cloud controller manager to release "+step[0])
		case err := <-ended:
			t.Fatalf("destroy did not wait: %v", err)
		}
		untouched()
		k.do("-n", step[1], "patch", "service", step[2], "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	}
	n.check(<-ended)
	n.same(k.do("get", "-A", "services", "-o", "jsonpath={.items[*].metadata.name}"), "inner kubernetes")
	n.same(management.do("get", "-A", "secrets,deployments", "-o", "name"), "")
	n.locked(func() { n.same(fmt.Sprint(n.things), "map[server:map[] vault:map[]]") })
}
