package digitaloceansim

import (
	"net/http"
	"slices"
)

// Snapshot is the ID of an image of the team's own, which is in fra1 alone.
const Snapshot = 170_000_003

type region struct {
	Slug      string   `json:"slug"`
	Name      string   `json:"name"`
	Available bool     `json:"available"`
	Features  []string `json:"features"`
	Sizes     []string `json:"sizes"`
}

type size struct {
	Slug        string   `json:"slug"`
	Description string   `json:"description"`
	Available   bool     `json:"available"`
	Regions     []string `json:"regions"`
	CPUs        int      `json:"vcpus"`
	Memory      int      `json:"memory"`
	Disk        int      `json:"disk"`
	Transfer    float64  `json:"transfer"`
	Hourly      float64  `json:"price_hourly"`
	Monthly     float64  `json:"price_monthly"`
}

type image struct {
	byNumber
	Slug    string   `json:"slug,omitempty"`
	Regions []string `json:"regions"`
}

var (
	openRegions = []string{"ams3", "fra1", "nyc3"}
	sizes       = []size{
		{Slug: "s-1vcpu-1gb", CPUs: 1, Memory: 1024, Regions: openRegions},
		{Slug: "s-2vcpu-4gb", CPUs: 2, Memory: 4096, Regions: []string{"fra1", "nyc3"}},
		{Slug: "s-2vcpu-4gb-amd", CPUs: 2, Memory: 4096, Regions: openRegions},
		{Slug: "s-4vcpu-8gb", CPUs: 4, Memory: 8192, Regions: openRegions},
		{Slug: "c-2", CPUs: 2, Memory: 4096, Regions: openRegions},
	}
	images = []image{
		{byNumber{170_000_001, "24.04 (LTS) x64"}, "ubuntu-24-04-x64", openRegions},
		{byNumber{170_000_002, "12 x64"}, "debian-12-x64", openRegions},
		{byNumber{Snapshot, "golden"}, "", []string{"fra1"}},
	}
)

func regionOf(slug string) region {
	return region{Slug: slug, Name: slug, Available: slices.Contains(openRegions, slug), Features: []string{"metadata", "storage"}, Sizes: []string{}}
}

func checkRegion(slug string) error {
	if !regionOf(slug).Available {
		return invalid("You specified an invalid region.")
	}
	return nil
}

func (c *Cloud) sizes() (sold []size) {
	for _, s := range sizes {
		if !slices.Contains(c.conditions.Withdrawn, s.Slug) {
			s.Available, s.Description, s.Disk = true, "Basic", 25*s.CPUs
			sold = append(sold, s)
		}
	}
	return sold
}

func (c *Cloud) image(name string) (image, bool) {
	for _, i := range images {
		if (text(i.ID) == name || i.Slug == name && name != "") && !slices.Contains(c.conditions.Withdrawn, i.Slug) {
			return i, true
		}
	}
	return image{}, false
}

func (c *Cloud) routeCatalog() {
	c.route("GET /v2/account", func(*http.Request) (reply, error) {
		return reply{http.StatusOK, members{"account": members{
			"uuid": "a-user", "email": "user@example.com", "email_verified": true, "status": "active", "status_message": "",
			"droplet_limit": c.conditions.MaxDroplets, "floating_ip_limit": 3, "team": members{"uuid": "a-team" + c.conditions.Team, "name": "My Team"},
		}}}, nil
	})
	c.route("GET /v2/regions", func(r *http.Request) (reply, error) {
		all := []region{regionOf("ams2")}
		for _, slug := range openRegions {
			all = append(all, regionOf(slug))
		}
		return page(c, r, "regions", all), nil
	})
	c.route("GET /v2/sizes", func(r *http.Request) (reply, error) { return page(c, r, "sizes", c.sizes()), nil })
	c.route("GET /v2/images/{id}", func(r *http.Request) (reply, error) {
		if found, ok := c.image(r.PathValue("id")); ok {
			return reply{http.StatusOK, members{"image": found}}, nil
		}
		return reply{}, errNotFound
	})
}
