package state

import "github.com/slipway/slipway/host/internal/lifecycle"

// Rotation is a rotation of the certificate authorities that has begun. It is saved
// together with the keys of its phase, so a machine that joins is given those.
type Rotation = lifecycle.Rotation
