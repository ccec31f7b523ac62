package host

import (
	"fmt"
	"os"
	"time"

	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

// leaseVariable sets the length of the lease on a store that is not a folder.
const leaseVariable = "SLIPWAY_LEASE"

// openStore reads and sends nothing yet.
func (c *Cluster) openStore(at state.Location) (state.Store, error) {
	options := state.Options{Keys: c.keyring(), S3: c.s3Access(), Notice: func(text string) { c.notice("%s", text) }}
	if text := os.Getenv(leaseVariable); text != "" && at.Dir == "" {
		var err error
		if options.Lease, err = time.ParseDuration(text); err != nil || options.Lease < state.MinLease || options.Lease > state.MaxLease {
			return nil, fmt.Errorf("%s is %q; set it to a time from 1s to 1h, such as 90s", leaseVariable, text)
		}
	}
	return state.Open(at, options), nil
}

func (c *Cluster) s3Access() storage.Access {
	access := c.s3
	access.Found = c.secrets.Add
	return access
}
