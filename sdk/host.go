package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/abi"
)

// Logf hands the host a message for the user.
func Logf(level abi.LogLevel, format string, args ...any) {
	// A message that is lost is no reason to fail the work that it describes.
	_, _, _ = callHost[struct{}](abi.ImportLog, abi.LogRequest{Level: level, Message: fmt.Sprintf(format, args...)}, nil)
}

// callHost calls a host function, and returns its result and body.
func callHost[T any](function string, request any, body []byte) (T, []byte, error) {
	block := mustMarshal(request)
	if len(body) > 0 {
		block = append(append(block, '\n'), body...)
	}
	head, body, _ := bytes.Cut(exchange(function, block), []byte{'\n'})
	var answer struct {
		Result T          `json:"result"`
		Error  *abi.Error `json:"error"`
	}
	if err := json.Unmarshal(head, &answer); err != nil {
		return answer.Result, nil, fmt.Errorf("reading the answer of the host's %s: %w", function, err)
	}
	if answer.Error != nil {
		return answer.Result, nil, answer.Error
	}
	return answer.Result, body, nil
}
