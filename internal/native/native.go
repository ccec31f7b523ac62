// Package native joins a plugin that is not in the sandbox to a host in the same
// process, without either having to export anything for it.
package native

var (
	// Serve answers a call of an export. The SDK sets it.
	Serve func(export string, input []byte) []byte
	// Exchange answers a call of a host function. A host sets it while it calls Serve.
	Exchange func(function string, block []byte) []byte
)
