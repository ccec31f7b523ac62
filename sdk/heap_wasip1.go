package sdk

import "runtime/debug"

// An instance's memory never shrinks, and the host runs a dozen at once. At Go's
// default each would pile up 4 MiB of garbage before it collected any.
func init() { debug.SetGCPercent(50) }
