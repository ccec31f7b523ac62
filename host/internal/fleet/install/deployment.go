package install

import (
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/fleet/image"
)

const (
	containerName = "controller"
	portName      = "http"
	bundleDir     = "/bundle"
	grantsDir     = "/etc/slipway"
)

func (c Config) deployment() *appsv1.Deployment {
	main := c.container()
	pod := corev1.PodSpec{
		ServiceAccountName:            name,
		EnableServiceLinks:            new(false),
		NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
		TerminationGracePeriodSeconds: new(int64((api.StopsWithin + 15*time.Second).Seconds())),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(image.User)), RunAsGroup: new(int64(image.User)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector(),
		}},
	}
	mount := func(mount corev1.VolumeMount, source corev1.VolumeSource) {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
		main.VolumeMounts = append(main.VolumeMounts, mount)
	}
	var scratch []string
	for _, folder := range []corev1.VolumeMount{{Name: "home", MountPath: image.Home}, {Name: "cache", MountPath: image.Cache}, {Name: "tmp", MountPath: image.Temp}} {
		mount(folder, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
		scratch = append(scratch, folder.Name)
	}
	annotations := map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": strings.Join(scratch, ",")}
	if c.Grants != "" {
		mount(corev1.VolumeMount{Name: "grants", MountPath: grantsDir, ReadOnly: true},
			corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}})
		// The controller reads them only as it starts.
		annotations[api.Group+"/grants"] = digest.FromString(c.Grants).String()
	}
	if c.BundleClaim != "" {
		mount(corev1.VolumeMount{Name: "bundle", MountPath: bundleDir, ReadOnly: true},
			corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: c.BundleClaim, ReadOnly: true}})
	}
	if c.PullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: c.PullSecret}}
	}
	pod.Containers = []corev1.Container{main}
	return &appsv1.Deployment{
		ObjectMeta: meta(c.Settings.Namespace, name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: selector(),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels(), Annotations: annotations}, Spec: pod},
			// An image that does not work then takes the place of neither pod.
			MinReadySeconds: 5,
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
				MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1)),
			}},
		},
	}
}

func (c Config) container() corev1.Container {
	settings := c.Settings
	settings.PluginLock, settings.Bundle = "", ""
	if c.Grants != "" {
		settings.PluginLock = grantsDir + "/" + grantsFile
	}
	if c.BundleClaim != "" {
		settings.Bundle = bundleDir
	}
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(portName)}},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures,
		}
	}
	return corev1.Container{
		Name: containerName, Image: c.Image,
		Command: []string{image.CLI}, Args: settings.Args(),
		// Compiled plugins are outside Go's heap, and take the rest.
		Env:                      []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: strconv.FormatInt(c.Memory.Value()>>20*3/4, 10) + "MiB"}},
		Ports:                    []corev1.ContainerPort{{Name: portName, ContainerPort: api.Port}},
		ReadinessProbe:           probe(api.ReadyPath, 5, 3),
		LivenessProbe:            probe(api.HealthPath, 20, 6),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		// With no limit on the processor, a burst of work cannot make the leader late for its lease.
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: *resource.NewQuantity(c.Memory.Value()/4, resource.BinarySI)},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: c.Memory},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}
