package digitaloceansim

import "net/http"

type volume struct {
	byUUID
	Description string   `json:"description"`
	Size        int      `json:"size_gigabytes"`
	Region      region   `json:"region"`
	Droplets    []int64  `json:"droplet_ids"`
	Tags        []string `json:"tags"`
}

type volumeRequest struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Size        int      `json:"size_gigabytes"`
	Region      string   `json:"region"`
	Tags        []string `json:"tags"`
}

type attachment struct {
	Type    string `json:"type"`
	Droplet int64  `json:"droplet_id"`
}

func (c *Cloud) routeVolumes() {
	c.volumes.serve(c, "/v2/volumes", "volume", func(r *http.Request) (func(*volume) bool, error) {
		slug := r.URL.Query().Get("region")
		return func(v *volume) bool { return slug == "" || v.Region.Slug == slug }, nil
	})
	c.route("POST /v2/volumes", with(func(_ *http.Request, in volumeRequest) (reply, error) {
		if err := checkRegion(in.Region); err != nil {
			return reply{}, err
		}
		tags, err := c.ensureTags(in.Tags)
		if err != nil {
			return reply{}, err
		}
		return c.volumes.add(http.StatusCreated, &volume{byUUID{c.newUUID(), in.Name}, in.Description, in.Size, regionOf(in.Region), []int64{}, tags}), nil
	}))
	c.route("POST /v2/volumes/{id}/actions", change(&c.volumes, func(v *volume, in attachment) (reply, error) {
		d, ok := c.droplets.find(text(in.Droplet))
		if !ok || in.Type != "attach" || len(v.Droplets) > 0 {
			return reply{}, invalid("only a loose volume can be attached, to a droplet that exists")
		}
		return reply{http.StatusAccepted, members{"action": c.start(d, "attach_volume", func() bool {
			v.Droplets, d.Volumes = []int64{d.ID}, append(d.Volumes, v.ID)
			return true
		})}}, nil
	}))
	c.route("DELETE /v2/volumes/{id}", c.volumes.at(func(_ *http.Request, v *volume) (reply, error) {
		if len(v.Droplets) > 0 {
			return reply{}, conflict("failed to delete volume: attached volume cannot be deleted")
		}
		c.volumes.remove(v)
		return noContent, nil
	}))
}
