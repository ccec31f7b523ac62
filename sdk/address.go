package sdk

import (
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

// The ports at which a machine listens.
const (
	SSHPort = 22
	// APIPort is the API server's, on each control plane.
	APIPort = 6443
)

// HostPort joins a name or an IP address and a port, as in "example.com:22" and
// "[2001:db8::1]:22". It spares a module the size of package net.
func HostPort(host string, port int) string {
	if strings.Contains(host, ":") && !strings.HasPrefix(host, "[") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}

// FirstControlPlane returns the name of a control plane's machine, given the name of the
// kind that machines are of. With no load balancer, the API server's address is that machine's.
func FirstControlPlane(req abi.EndpointRequest, kind string) (string, error) {
	for _, resource := range req.Resources {
		if resource.Kind == kind {
			return resource.Name, nil
		}
	}
	return "", Fatal("apply again", "the cluster %s has neither a load balancer nor a control plane", req.Cluster.Name)
}
