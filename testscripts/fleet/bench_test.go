//go:build e2e && linux

package fleet

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/hetznersim"
)

var fleetSize = flag.Int("clusters", 200, "how many clusters BenchmarkFleet has")

const (
	machinesEach  = 10
	inEachTenancy = 10
)

// BenchmarkFleet has one controller build the infrastructure of many clusters, each in a project
// of its own, and then look at each twice more. Run it with -benchtime 1x.
func BenchmarkFleet(b *testing.B) {
	n := float64(*fleetSize)
	r := newRig(b)
	projects := r.declare(b, *fleetSize)

	began := time.Now()
	p, err := r.start("--resync=1m")
	check(b, err)
	defer p.end()
	ready := func(m samples) bool { return m.sum(`slipway_fleet_cluster_condition\{.*type="Ready"\}`) == n }
	built := p.scrapeUntil(b, ready)
	b.ReportMetric(time.Since(began).Seconds(), "s-to-ready")
	b.ReportMetric(built.sum("process_cpu_seconds_total"), "cpu-s-to-ready")

	seen := make([]int, len(projects))
	for i, project := range projects {
		seen[i] = len(project.seen())
	}
	const plans = `slipway_fleet_pass_seconds_count\{work="plan"\}`
	idle := p.scrapeUntil(b, func(m samples) bool { return m.sum(plans) >= built.sum(plans)+2*n })
	each := func(name string) float64 {
		return (idle.sum(name) - built.sum(name)) / (idle.sum(plans) - built.sum(plans))
	}
	b.ReportMetric(each("process_cpu_seconds_total"), "cpu-s/resync")
	b.ReportMetric(each("slipway_fleet_cloud_requests_total"), "cloud-requests/resync")
	b.ReportMetric(each(`slipway_fleet_kubernetes_requests_total\{.*\}`), "kubernetes-requests/resync")
	b.ReportMetric(idle.sum("slipway_fleet_plugin_compilations_total"), "compilations")
	b.ReportMetric(p.peakMiB(b), "peak-MiB")

	if !ready(idle) {
		b.Errorf("not all clusters stayed ready:\n%s", idle)
	}
	for i, project := range projects {
		servers := slices.DeleteFunc(project.Resources(), func(r hetznersim.Resource) bool { return r.Kind != "server" })
		since := project.seen()[seen[i]:]
		if len(servers) != machinesEach || len(since) == 0 || slices.ContainsFunc(since, func(line string) bool { return !strings.HasPrefix(line, http.MethodGet) }) {
			b.Errorf("project %d has %d servers, and since it was ready has been asked %q", i, len(servers), since)
		}
	}
}

// declare makes the Clusters, and their namespaces and Secrets.
func (r *rig) declare(b *testing.B, clusters int) (projects []*cloud) {
	type object = map[string]any
	var items []object
	for i := range clusters {
		name, namespace := fmt.Sprint("c", i), fmt.Sprint("team", i/inEachTenancy)
		if i%inEachTenancy == 0 {
			items = append(items,
				object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": namespace}},
				object{"apiVersion": "v1", "kind": "Secret", "metadata": object{"name": "hetzner", "namespace": namespace}, "stringData": object{"HCLOUD_TOKEN": token}})
		}
		projects = append(projects, &cloud{Cloud: hetznersim.New(hetznersim.Options{Token: token})})
		r.clouds.byName.Store(name, projects[i])
		items = append(items, object{"apiVersion": "slipway.dev/v1alpha1", "kind": "Cluster", "metadata": object{"name": name, "namespace": namespace}, "spec": object{
			"provider": "hetzner", "cloud": object{"location": "fsn1"}, "endpoints": object{"api": r.allowed + "/" + name + hetznersim.BasePath},
			"control_plane": object{"count": 3}, "workers": object{"general": object{"count": machinesEach - 3}},
			"fleet": object{"secret": "hetzner", "until": "infra"},
		}})
	}
	list, err := json.Marshal(object{"apiVersion": "v1", "kind": "List", "items": items})
	check(b, err)
	create := r.server.Kubectl("create", "--filename", "-")
	create.Stdin = bytes.NewReader(list)
	output(b, create)
	return projects
}

// samples are a controller's metrics, as text.
type samples string

// sum adds up those whose name and labels match.
func (s samples) sum(pattern string) (total float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+` (\S+)$`).FindAllStringSubmatch(string(s), -1) {
		value, _ := strconv.ParseFloat(match[1], 64) // Prometheus's library has written it
		total += value
	}
	return total
}

// scrapeUntil looks seldom, since the controller pays for each look.
func (p *process) scrapeUntil(b *testing.B, done func(samples) bool) samples {
	for deadline := time.After(30 * time.Minute); ; {
		if m := samples(p.get("/metrics")); done(m) {
			return m
		} else if m.sum(`slipway_fleet_failures_total\{.*\}`) > 0 {
			b.Fatalf("a pass has failed:\n%s", p.log())
		}
		select {
		case <-time.After(2 * time.Second):
			continue
		case <-p.ended:
		case <-deadline:
		}
		b.Fatalf("the controller did not get there:\n%s", p.log())
	}
}

func (p *process) peakMiB(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	check(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	_, err = fmt.Sscan(peak, &kiB)
	check(b, err)
	return kiB / 1024
}
