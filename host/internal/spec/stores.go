package spec

import (
	"cmp"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

func readStores(top *table, c *Cluster, defaultDir string) {
	c.State = cmp.Or(top.get("state").location(state.Forms), state.Location{Dir: defaultDir})
	const forms = "s3://bucket/prefix or a folder"
	v := top.get("backups")
	if text, _ := v.data.(string); !storage.IsAddress(text) {
		v = v.notForTenants(outside.SettingNotAllowed, "a controller keeps backups only in S3", "name s3://bucket/prefix")
	}
	if c.Backups = v.location(forms); c.Backups.Namespace != "" {
		v.fail("a Secret is too small for a backup", "name "+forms)
	}
}

func (v value) location(forms string) state.Location {
	if text, _ := v.data.(string); state.IsURL(text) {
		location, err := state.ParseLocation(v.string())
		if err != nil {
			v.fail(err.Error(), "name "+forms)
		}
		return location
	}
	dir := v.path()
	if dir == "" {
		return state.Location{}
	}
	if info, err := v.r.world.Stat(dir); err == nil && !info.IsDir() {
		v.fail(dir+" is a file", "name a folder")
	}
	return state.Location{Dir: dir}
}
