package state

import "github.com/slipway/slipway/host/internal/lifecycle"

// Restore is a restore that has begun.
type Restore struct {
	// Backup is the backup's name or, if it is elsewhere, its absolute path or its URL.
	Backup string `json:"backup"`
	// Stage is empty once all that is left is to check the nodes and grow the control plane.
	Stage lifecycle.RestoreStage `json:"stage"`
}
