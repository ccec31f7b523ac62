package csi

import "strings"

const rbac = "rbac.authorization.k8s.io"

func rule(group, resources, verbs string) Object {
	return Object{"apiGroups": []string{group}, "resources": strings.Fields(resources), "verbs": strings.Fields(verbs)}
}

// rights are those of the controller's sidecars. The node's pod needs none.
func (d Driver) rights() []Object {
	const read, storage = "get list watch", "storage.k8s.io"
	name := d.controllerName()
	objects := []Object{object("v1", "ServiceAccount", name, nil)}
	grant := func(kind string, rules ...Object) {
		objects = append(objects, object(rbac+"/v1", kind, name, Object{"rules": rules}), object(rbac+"/v1", kind+"Binding", name, Object{
			"roleRef":  Object{"apiGroup": rbac, "kind": kind, "name": name},
			"subjects": []Object{{"kind": "ServiceAccount", "namespace": Namespace, "name": name}},
		}))
	}
	grant("ClusterRole",
		rule("", "persistentvolumes", read+" create update patch delete"),
		rule("", "persistentvolumeclaims", read+" update"),
		rule("", "persistentvolumeclaims/status", "update patch"),
		rule("", "events", "list watch create update patch"),
		rule("", "nodes", read),
		rule(storage, "storageclasses csinodes volumeattributesclasses", read),
		rule(storage, "volumeattachments", read+" update patch"),
		rule(storage, "volumeattachments/status", "patch"))
	grant("Role", rule("coordination.k8s.io", "leases", read+" create update delete"))
	return objects
}
