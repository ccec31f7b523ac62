package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Most kinds take no labels, and others only in a second request. But every kind
// takes a description as it is made, so that is where a resource says whose it is.

// cloudName is that of a task's resource. Names are unique in a project, where another
// cluster may have this one's. A machine's has random letters already.
func (c collection) cloudName(task, clusterID string) string {
	if c == instances {
		return task
	}
	return task + "-" + clusterID
}

// owner also asks for the right name, since the Console copies a description into a
// resource that is made like another.
func (c collection) owner(cluster abi.Cluster, h head) (sdk.Owner, bool) {
	owner, ok := sdk.ClassifyMark(cluster, h.Description)
	return owner, ok && h.Name == c.cloudName(owner.Name, owner.ClusterID)
}

func (c collection) owns(cluster abi.Cluster, h head) bool {
	owner, ok := c.owner(cluster, h)
	return ok && owner.Class == abi.ClassManaged
}

// namedLike matches the names of the cluster's resources and of its namesakes'.
func namedLike(cluster abi.Cluster) string { return cluster.Name + "-.*" }

func nameTaken(cluster abi.Cluster, task, name string) error {
	return sdk.Fatal(`if it is this cluster's, give it back the description "`+sdk.Mark(cluster, task)+`"; if not, delete it`,
		"the name %s is taken by something that does not say that it is this cluster's", name)
}

// tagOf is the network tag by which firewall rules pick instances: "node", or a role.
func tagOf[T ~string](cluster abi.Cluster, which T) string {
	return cluster.Name + "-" + cluster.ID + "-" + string(which)
}

const anyNode = "node"
