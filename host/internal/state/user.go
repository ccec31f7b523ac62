package state

import (
	"fmt"
	"os"
	"time"

	"github.com/slipway/slipway/host/internal/xdg"
)

// leaseVariable sets the length of the lease on a store that is not a folder.
const leaseVariable = "SLIPWAY_LEASE"

// UserKeys are those of whoever runs the CLI.
func UserKeys() Keyring { return Keyring{Text: os.Getenv(KeyVariable), File: xdg.Config("key.txt")} }

// UserLease is the [Options.Lease] that they have chosen, or 0.
func UserLease() (time.Duration, error) {
	text := os.Getenv(leaseVariable)
	if text == "" {
		return 0, nil
	}
	lease, err := time.ParseDuration(text)
	if err != nil || lease < MinLease || lease > MaxLease {
		return 0, fmt.Errorf("%s is %q; set it to a time from 1s to 1h, such as 90s", leaseVariable, text)
	}
	return lease, nil
}
