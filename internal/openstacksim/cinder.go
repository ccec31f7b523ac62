package openstacksim

import "net/http"

func (c *Cloud) cinder() []*kind {
	c.volumes = &kind{
		service: Cinder, path: "/volumes", detail: "/detail", one: "volume",
		create: func(it *item, _ doc) *fault {
			if it.doc["volume_type"] == nil {
				it.doc["volume_type"] = "__DEFAULT__"
			}
			it.fill(doc{
				"name": "", "description": nil, "status": "available", "metadata": doc{}, "attachments": []any{}, "bootable": "false",
				"availability_zone": "nova", "encrypted": false, "multiattach": false, "user_id": UserID, "replication_status": "disabled",
				"created_at": localMoment, "updated_at": localMoment,
			})
			return nil
		},
		remove: func(it *item, _ *http.Request) *fault {
			if it.text("status") != "available" {
				return refuse(http.StatusBadRequest, "Invalid volume: Volume status must be available or error, and it must not be attached or have snapshots.")
			}
			it.doc["status"] = "deleting"
			c.later(Cinder, func() { c.drop(it) })
			return nil
		},
	}
	c.handle("POST "+Nova+"/servers/{id}/os-volume_attachments", http.StatusOK, func(r *http.Request, body doc) (doc, *fault) {
		volume, f := c.find("volume", body.object("volumeAttachment").text("volumeId"))
		if f == nil {
			c.attach(volume, r.PathValue("id"))
		}
		return body, f
	})
	return []*kind{c.volumes}
}

func (c *Cloud) attach(volume *item, serverID string) {
	volume.doc["status"], volume.doc["attachments"] = "in-use", []any{doc{"id": volume.id(), "attachment_id": newID(), "device": "/dev/vdb", "host_name": nil, "volume_id": volume.id(), "server_id": serverID}}
}

func (c *Cloud) detach(serverID string) {
	for _, volume := range c.where("volume") {
		if volume.first("attachments").text("server_id") == serverID {
			volume.doc["status"], volume.doc["attachments"] = "available", []any{}
		}
	}
}
