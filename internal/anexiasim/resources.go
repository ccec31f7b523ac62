package anexiasim

import (
	"math/rand/v2"
	"net/http"
	"slices"
)

// serveResources serves tags, and of volumes what their clean-up needs.
func (c *Cloud) serveResources() {
	one := func(pattern, kind string, handler func(r *Resource, tag string) (any, error)) {
		c.handle(pattern, func(r *http.Request) (any, error) {
			found, err := c.find(kind, r.PathValue("id"))
			if err != nil {
				return nil, err
			}
			return handler(found, r.PathValue("tag"))
		})
	}
	const resource, volumes = " /core/v1/resource.json/{id}", " /dynamic_volume/v1/volumes.json"
	one("GET"+resource, "", func(r *Resource, _ string) (any, error) {
		tags := []entry{}
		for _, tag := range c.tagsOf(r) {
			tags = append(tags, entry{Name: tag})
		}
		return object{"identifier": r.ID, "name": r.Name, "tags": tags}, nil
	})
	one("POST"+resource+"/tags/{tag}", "", func(r *Resource, tag string) (any, error) {
		if slices.Contains(r.Tags, tag) {
			return nil, invalid("tag", "the resource has it already")
		}
		r.Tags = append(r.Tags, tag)
		return []entry{{Name: tag}}, nil
	})
	one("DELETE"+resource+"/tags/{tag}", "", func(r *Resource, tag string) (any, error) {
		i := slices.Index(r.Tags, tag)
		if i < 0 {
			return nil, errNotFound
		}
		r.Tags = slices.Delete(r.Tags, i, i+1)
		return object{}, nil
	})

	c.handle("GET"+volumes, func(r *http.Request) (any, error) {
		if c.NoVolumes {
			return nil, &refusal{status: http.StatusForbidden, message: "Access is denied"}
		}
		var all []entry
		for _, volume := range c.listed(KindVolume) {
			all = append(all, entry{volume.ID, volume.Name})
		}
		return paged(c, r, Nested, all)
	}, "page", "limit")
	one("GET"+volumes+"/{id}", KindVolume, func(r *Resource, _ string) (any, error) { return entry{r.ID, r.Name}, nil })
	one("DELETE"+volumes+"/{id}", KindVolume, func(r *Resource, _ string) (any, error) {
		c.remove(r)
		return object{}, nil
	})
}

func (c *Cloud) tagsOf(r *Resource) []string {
	tags := slices.Clone(r.Tags)
	if c.Shuffle {
		rand.Shuffle(len(tags), func(i, j int) { tags[i], tags[j] = tags[j], tags[i] })
	}
	return tags
}
