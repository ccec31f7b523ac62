package sdk

import (
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/abi"
)

// Decode reads values, such as [abi.Cluster.Cloud], into a struct.
func Decode[T any](values abi.Values) (T, error) {
	var out T
	if len(values) == 0 {
		return out, nil
	}
	data, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	return out, err
}

// Encode is the reverse of [Decode]. It panics if T cannot be encoded as a JSON
// object, which is a mistake in the type.
func Encode[T any](v T) abi.Values {
	var values abi.Values
	if err := json.Unmarshal(mustMarshal(v), &values); err != nil {
		panic(fmt.Sprintf("%T is not a JSON object", v))
	}
	return values
}

func mustMarshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
