package sdk

import (
	"cmp"
	"encoding/json"

	"github.com/slipway/slipway/abi"
)

// Pins makes each choice once in a cluster's life. So a plan asks for none of them
// again, and neither a new release nor what the cloud retires changes anything.
type Pins struct {
	// Earlier is [abi.Cluster.Pins], and New is for [abi.ModelResponse.Pins].
	Earlier, New map[string]string
}

// PinsOf starts from a cluster's earlier choices.
func PinsOf(cluster abi.Cluster) Pins { return Pins{Earlier: cluster.Pins, New: map[string]string{}} }

// Choose returns what is pinned under key, and calls choose only if nothing is.
func (p Pins) Choose(key string, choose func() (string, error)) (string, error) {
	if value := cmp.Or(p.Earlier[key], p.New[key]); value != "" {
		return value, nil
	}
	value, err := choose()
	if err == nil {
		p.New[key] = value
	}
	return value, err
}

// Keep is Choose for a default that needs no look-up.
func (p Pins) Keep(key, value string) string {
	value, _ = p.Choose(key, func() (string, error) { return value, nil })
	return value
}

// ChooseJSON is [Pins.Choose] for a value of any type, which it pins as JSON.
func ChooseJSON[T any](pins Pins, key string, choose func() (T, error)) (value T, err error) {
	pin, err := pins.Choose(key, func() (string, error) {
		chosen, err := choose()
		if err != nil {
			return "", err
		}
		text, err := json.Marshal(chosen)
		return string(text), err
	})
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal([]byte(pin), &value); err != nil {
		return value, Fatal("restore the state from a copy", "the state's pin %q is damaged: %v", key, err)
	}
	return value, nil
}
