package state

import "github.com/slipway/slipway/host/internal/lifecycle"

// Restore is a restore that has begun.
type Restore struct {
	// Backup names the backup.
	Backup string                 `json:"backup"`
	Stage  lifecycle.RestoreStage `json:"stage"`
}
