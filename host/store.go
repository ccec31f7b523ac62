package host

import (
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

// openStore reads and sends nothing yet.
func (c *Cluster) openStore(at state.Location) (state.Store, error) {
	options := state.Options{Keys: c.keyring(), S3: c.s3Access(), Notice: func(text string) { c.notice("%s", text) }}
	if at.Dir == "" {
		var err error
		if options.Lease, err = state.UserLease(); err != nil {
			return nil, err
		}
	}
	return state.Open(at, options), nil
}

func (c *Cluster) s3Access() storage.Access {
	access := c.s3
	access.Found = c.secrets.Add
	return access
}
