package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	apiSuffix, sshSuffix = "-api", "-ssh"

	typeBalancer, typeNodePort, typeInternal = "LoadBalancer", "NodePort", "ClusterIP"

	// balancerPatience is how long a Service may go without an address.
	balancerPatience = 5 * time.Minute
)

var services = resource[service]{"v1", "Service", "services"}

type service struct {
	head
	Spec struct {
		Type          string            `json:"type"`
		ClusterIP     string            `json:"clusterIP"`
		Selector      map[string]string `json:"selector"`
		From          []string          `json:"loadBalancerSourceRanges"`
		TrafficPolicy string            `json:"externalTrafficPolicy"`
		Unready       bool              `json:"publishNotReadyAddresses"`
		Ports         []struct {
			Protocol string `json:"protocol"`
			Port     int    `json:"port"`
			NodePort int    `json:"nodePort"`
			Target   any    `json:"targetPort"`
		} `json:"ports"`
	} `json:"spec"`
	IP       string `select:"status/loadBalancer/ingress/ip"`
	Hostname string `select:"status/loadBalancer/ingress/hostname"`
}

func (s service) waits() bool {
	return s.Spec.Type == typeBalancer && s.IP+s.Hostname == "" && s.Meta.Deleted == ""
}

func (s service) outputs(cluster abi.Cluster) outputs {
	out := outputs{Internal: s.Spec.ClusterIP}
	if len(s.Spec.Ports) == 0 {
		return out
	}
	switch host, port := cmp.Or(s.IP, s.Hostname), s.Spec.Ports[0]; {
	case s.Spec.Type == typeNodePort:
		out.External = sdk.HostPort(configOf(cluster).NodePortAddress, port.NodePort)
	case host != "":
		out.External = sdk.HostPort(host, port.Port)
	}
	return out
}

func (s service) result(cluster abi.Cluster) result {
	if s.waits() {
		return result{Pending: s.Meta.Labels[sdk.LabelTask]}
	}
	return result{Outputs: s.outputs(cluster)}
}

type serviceSpec struct {
	Type string `json:"type"`
	// Port is zero if the Service does anything but pass one TCP port on to the same.
	Port int `json:"port"`
	// Role is that of the VMs behind it, and empty if it selects anything else.
	Role abi.Role `json:"role"`
	From []string `json:"from"`
	// KeepsSource says that a VM, and so its network policy, sees who calls.
	KeepsSource bool              `json:"keeps_source"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
}

func serviceFor(cluster abi.Cluster, role abi.Role, port int, from []string, public bool) serviceSpec {
	cloud := configOf(cluster)
	spec := serviceSpec{Type: typeInternal, Port: port, Role: role, From: []string{}, Annotations: cloud.ServiceAnnotations, Labels: cluster.Tags}
	if public && cloud.NodePortAddress != "" {
		spec.Type = typeNodePort
	} else if public {
		spec.Type, spec.From, spec.KeepsSource = typeBalancer, append(spec.From, from...), len(from) > 0
	}
	return spec
}

func apiTask(cluster abi.Cluster) string { return cluster.Name + apiSuffix }

var (
	apiService = serviceKind("api_service", apiSuffix)
	sshService = serviceKind("ssh_service", sshSuffix)
)

// serviceKind is the kind of the Services whose tasks end in suffix.
func serviceKind(name, suffix string) sdk.Kind[serviceSpec, outputs] {
	return sdk.Kind[serviceSpec, outputs]{
		Name:    name,
		Address: suffix == apiSuffix,
		Fields: append(sdk.Fields(abi.ChangeUpdate, "type", "port", "role", "keeps_source"), labelsField,
			sdk.SetField("from"),
			sdk.SharedSetField("annotations"),
		),
		Observe: func(cluster abi.Cluster, cursor string) (sdk.Page[serviceSpec, outputs], error) {
			all, next, err := services.page(cluster, namesakes(cluster), cursor)
			all = slices.DeleteFunc(all, func(s service) bool { return !strings.HasSuffix(s.Meta.Labels[sdk.LabelTask], suffix) })
			return sdk.Page[serviceSpec, outputs]{Next: next, Items: itemsOf(cluster, all, func(s service, item *sdk.Item[serviceSpec, outputs]) {
				item.Spec, item.Outputs, item.Pending = s.found(cluster, item.Name), s.outputs(cluster), s.result(cluster).Pending
			})}, err
		},
		Create: createService,
		Update: updateService,
		Delete: func(w sdk.Write[serviceSpec, outputs]) (string, error) {
			pending, err := services.remove(w.Cluster, w.Actual.ID, "Background")
			if pending != "" {
				pending = deleting + w.Name
			}
			return pending, err
		},
		Poll: pollServices,
	}
}

// serviceName starts with a letter, as a Service's must and a cluster's need not.
func serviceName(cluster abi.Cluster, task string) string {
	if machine, ssh := strings.CutSuffix(task, sshSuffix); ssh {
		return "ssh-" + machine
	}
	return "api-" + fullName(cluster)
}

// backends selects the VMs behind a task's Service. SSH must reach one that is not ready yet.
func backends(cluster abi.Cluster, task string, role abi.Role) (selector map[string]string, unready bool) {
	selector = podsOf(cluster, role)
	machine, ssh := strings.CutSuffix(task, sshSuffix)
	if ssh {
		selector[sdk.LabelTask] = machine
	}
	return selector, ssh
}

func (s service) found(cluster abi.Cluster, task string) serviceSpec {
	spec := serviceSpec{
		Type: s.Spec.Type, From: append([]string{}, s.Spec.From...), KeepsSource: s.Spec.TrafficPolicy == "Local",
		Annotations: s.Meta.Annotations, Labels: s.Meta.Labels,
	}
	if ports := s.Spec.Ports; len(ports) == 1 && ports[0].Protocol == "TCP" && ports[0].Target == float64(ports[0].Port) {
		spec.Port = ports[0].Port
	}
	role := abi.Role(s.Spec.Selector[labelRole])
	if selector, unready := backends(cluster, task, role); maps.Equal(selector, s.Spec.Selector) && unready == s.Spec.Unready {
		spec.Role = role
	}
	return spec
}

// serviceBody is the spec that turns current, which may be zero, into what is wanted.
func serviceBody(w sdk.Write[serviceSpec, outputs], current service) object {
	selector, unready := backends(w.Cluster, w.Name, w.Spec.Role)
	port := object{"protocol": "TCP", "port": w.Spec.Port, "targetPort": w.Spec.Port}
	body := object{
		"type": w.Spec.Type, "selector": replacing(current.Spec.Selector, selector), "publishNotReadyAddresses": unready,
		"ports": []object{port}, "loadBalancerSourceRanges": w.Spec.From, "externalTrafficPolicy": nil,
	}
	if w.Spec.Type == typeInternal {
		return body
	}
	if body["externalTrafficPolicy"] = "Cluster"; w.Spec.KeepsSource {
		body["externalTrafficPolicy"] = "Local"
	}
	// The node port may be the API server's address.
	for i, was := range current.Spec.Ports {
		if i == 0 || was.Port == w.Spec.Port {
			port["nodePort"] = was.NodePort
		}
	}
	return body
}

func createService(w sdk.Write[serviceSpec, outputs]) (result, error) {
	s, err := services.create(w.Cluster, object{
		"metadata": object{"name": serviceName(w.Cluster, w.Name), "labels": sdk.Labels(w.Cluster, w.Name), "annotations": w.Spec.Annotations},
		"spec":     serviceBody(w, service{}),
	})
	return s.result(w.Cluster), err
}

func updateService(w sdk.Write[serviceSpec, outputs]) (result, error) {
	current, unread := services.get(w.Cluster, w.Actual.ID)
	labels, badLabels := overlay(w.Spec.Labels, w.Changes, "labels")
	annotations, badAnnotations := overlay(w.Spec.Annotations, w.Changes, "annotations")
	if err := cmp.Or(unread, badLabels, badAnnotations); err != nil {
		return result{}, err
	}
	s, err := services.patch(w.Cluster, w.Actual.ID, object{
		"metadata": object{"resourceVersion": current.Meta.Version, "labels": labels, "annotations": annotations},
		"spec":     serviceBody(w, current),
	})
	return s.result(w.Cluster), err
}

// pollServices takes tokens that name tasks.
func pollServices(cluster abi.Cluster, tokens []string) ([]progress, error) {
	tasks := make([]string, len(tokens))
	for i, token := range tokens {
		tasks[i] = strings.TrimPrefix(token, deleting)
	}
	found, err := services.ofTasks(cluster, tasks)
	if err != nil {
		return nil, err
	}
	all := make([]progress, len(tokens))
	for i, task := range tasks {
		s, exists := found[serviceName(cluster, task)]
		if task != tokens[i] {
			if !exists {
				all[i].State = abi.PollDone
			}
			continue
		}
		if !exists {
			if s, err = services.get(cluster, serviceName(cluster, task)); sdk.IsNotFound(err) {
				all[i].Err = deletedMeanwhile()
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if !s.waits() {
			all[i] = progress{State: abi.PollDone, Outputs: s.outputs(cluster)}
		} else if time.Since(s.Meta.Created) > balancerPatience {
			all[i].Err = sdk.Fatal("see its events; if the infrastructure cluster has no load balancers, destroy this one and set cloud.node_port_address",
				"no load balancer has given the Service %s an address", s.Meta.Name)
		}
	}
	return all, nil
}

func deletedMeanwhile() error {
	return sdk.Fatal("run the command again", "someone has deleted it meanwhile")
}
