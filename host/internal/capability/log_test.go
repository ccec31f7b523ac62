package capability

import (
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestLogIsTamed(t *testing.T) {
	var lines []string
	call := newSet(t, Config{Log: func(level, message string) { lines = append(lines, level+" "+message) }}).Begin("validate")
	send := func(level abi.LogLevel, message string) {
		_, _, err := invoke[struct{}](t, call, abi.ImportLog, abi.LogRequest{Level: level, Message: message}, "")
		must(t, err)
	}
	send("\x1b", "größe \"1\"\r\n\x1b[2J\u009b")
	for range 2 * maxLogsPerCall {
		send(abi.LogDebug, strings.Repeat("é", maxText))
	}
	if len(lines) != maxLogsPerCall+1 {
		t.Fatalf("%d lines were logged", len(lines))
	}
	for i, want := range map[int]string{
		0:              `info größe "1"\r\n\x1b[2J\u009b`,
		1:              "debug " + strings.Repeat("é", maxText/2) + "…",
		maxLogsPerCall: "warn more than 100 messages in one call; the rest are dropped",
	} {
		if lines[i] != want {
			t.Errorf("line %d is %q, want %q", i, lines[i], want)
		}
	}
}
