package fleet

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host/internal/fleet/api"
)

const prefix = "slipway_fleet_"

type metrics struct {
	registry           *prometheus.Registry
	passes             *prometheus.HistogramVec
	failures, requests *prometheus.CounterVec
	cloudRequests      prometheus.Counter
}

func newMetrics(c *controller) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), clusterMetrics{c})
	add := promauto.With(m.registry)
	m.passes = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: prefix + "pass_seconds", Help: "How long passes took, by the weightiest work of each.",
		Buckets: []float64{0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000},
	}, []string{"work"})
	m.failures = add.NewCounterVec(prometheus.CounterOpts{Name: prefix + "failures_total", Help: "Failures and refusals, by the reason of their condition."}, []string{"reason"})
	m.requests = add.NewCounterVec(prometheus.CounterOpts{Name: prefix + "kubernetes_requests_total", Help: "Answered requests to the management cluster, by method."}, []string{"method"})
	m.cloudRequests = add.NewCounter(prometheus.CounterOpts{Name: prefix + "cloud_requests_total", Help: "Requests that plugins have sent to clouds."})
	add.NewCounterFunc(prometheus.CounterOpts{Name: prefix + "plugin_compilations_total", Help: "Plugins compiled."}, func() float64 { return float64(c.plugins.Compiled()) })
	gauge := func(name, help string, value func() int) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("plugin_instances", "Instances of plugins that are in memory.", c.plugins.Instances)
	gauge("leader", "1 if this replica has the lead.", func() int { return number(c.leading.Load()) })
	gauge("passes_running", "Passes under way.", func() int { running, _ := c.gate.load(); return running })
	gauge("passes_waiting", "Passes that wait for their turn.", func() int { _, waiting := c.gate.load(); return waiting })
	return m
}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) observe(work string, took time.Duration) {
	m.passes.WithLabelValues(work).Observe(took.Seconds())
}

func (m *metrics) countRequests(next http.RoundTripper) http.RoundTripper {
	return promhttp.InstrumentRoundTripperCounter(m.requests, next)
}

var (
	conditionMetric = prometheus.NewDesc(prefix+"cluster_condition", "1 if a Cluster's condition is True, and else 0.", []string{"namespace", "name", "type", "reason"}, nil)
	machinesMetric  = prometheus.NewDesc(prefix+"cluster_machines", "A cluster's machines.", []string{"namespace", "name"}, nil)
	backupMetric    = prometheus.NewDesc(prefix+"cluster_last_backup_timestamp_seconds", "When a cluster's last scheduled backup was taken.", []string{"namespace", "name"}, nil)
)

// clusterMetrics come from the leader alone, so that a sum counts each Cluster once.
type clusterMetrics struct{ c *controller }

func (clusterMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- conditionMetric
	out <- machinesMetric
	out <- backupMetric
}

func (m clusterMetrics) Collect(out chan<- prometheus.Metric) {
	if !m.c.leading.Load() {
		return
	}
	for _, item := range m.c.informer.GetStore().List() {
		c := item.(*api.Cluster)
		gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), append([]string{c.Namespace, c.Name}, labels...)...); err == nil {
				out <- metric
			}
		}
		for _, condition := range c.Status.Conditions {
			gauge(conditionMetric, int64(number(condition.Status == metav1.ConditionTrue)), condition.Type, condition.Reason)
		}
		if gauge(machinesMetric, int64(c.Status.Machines)); c.Status.LastBackup != nil {
			gauge(backupMetric, c.Status.LastBackup.Time.Unix())
		}
	}
}
