package capability

import "github.com/slipway/slipway/abi"

// KnownRead reports whether the host's own list has an action of an endpoint as a read.
func KnownRead(scheme abi.Scheme, e abi.Endpoint, action string) bool {
	if e.Signing != nil {
		return listed(awsServices[e.Signing.Service].reads, action)
	}
	return scheme == abi.SchemeVSphere && (listed(vim.reads, action) || listed(vimSessionCalls, action))
}
