package sdk

import "github.com/slipway/slipway/abi"

// Problems gathers what is wrong with a cluster file, for [Plugin.Validate].
type Problems []abi.Problem

// AddIf adds a problem if faulty holds.
func (p *Problems) AddIf(faulty bool, key, message, mend string) {
	if faulty {
		*p = append(*p, abi.Problem{Key: key, Message: message, Mend: mend})
	}
}
