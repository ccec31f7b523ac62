package capability

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/slipway/slipway/abi"
)

const (
	maxText        = 2048
	maxLogsPerCall = 100
)

func (c *Call) log(req abi.LogRequest) {
	c.logged++
	if c.set.log == nil || c.logged > maxLogsPerCall+1 {
		return
	}
	if c.logged > maxLogsPerCall {
		req = abi.LogRequest{Level: abi.LogWarn, Message: fmt.Sprintf("more than %d messages in one call; the rest are dropped", maxLogsPerCall)}
	}
	if req.Level != abi.LogDebug && req.Level != abi.LogWarn && req.Level != abi.LogError {
		req.Level = abi.LogInfo
	}
	c.set.logMu.Lock()
	defer c.set.logMu.Unlock()
	c.set.log(string(req.Level), Printable(req.Message))
}

// Printable makes a plugin's text safe for a terminal: one line of at most
// about 2 KiB, in which whatever does not print is escaped.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case out.Len() >= maxText:
			return out.String() + "…"
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			quoted := strconv.QuoteRuneToASCII(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return out.String()
}
