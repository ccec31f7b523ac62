package capability

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/redact"
)

const maxTracedBody = 16 << 10

// traceLine is a request, or a message of the plugin's.
type traceLine struct {
	Time        time.Time  `json:"time"`
	Export      string     `json:"export"`
	Endpoint    string     `json:"endpoint,omitempty"`
	Method      string     `json:"method,omitempty"`
	URL         string     `json:"url,omitempty"`
	Action      string     `json:"action,omitempty"`
	Status      int        `json:"status,omitempty"`
	DurationMS  *float64   `json:"duration_ms,omitempty"`
	ThrottledMS *float64   `json:"throttled_ms,omitempty"`
	Error       string     `json:"error,omitempty"`
	Request     *traceHalf `json:"request,omitempty"`
	Reply       *traceHalf `json:"reply,omitempty"`

	Level   abi.LogLevel `json:"level,omitempty"`
	Message string       `json:"message,omitempty"`
}

type traceHalf struct {
	Header map[string]string `json:"header,omitempty"`
	Bytes  int               `json:"bytes"`
	Body   string            `json:"body,omitempty"`
}

// traceRequest records an attempt that has ended, and which began with a wait.
func (c *Call) traceRequest(r *request, sent http.Header, began, left time.Time, got *reply, err error) {
	if c.set.trace == nil {
		return
	}
	milliseconds := func(d time.Duration) *float64 { return new(float64(d.Microseconds()) / 1000) }
	line := traceLine{
		Time: left, Endpoint: r.endpoint.name, Method: r.method, URL: c.Redact(r.url.String()), Action: r.action,
		DurationMS: milliseconds(time.Since(left)), ThrottledMS: milliseconds(left.Sub(began)),
		Request: c.traceHalf(flatten(sent), r.body),
	}
	if got != nil {
		line.Status, line.Reply = got.Status, c.traceHalf(got.Header, got.body)
	}
	if err != nil {
		line.Error = c.Redact(err.Error())
	}
	c.writeTrace(line)
}

func (c *Call) traceHalf(header map[string]string, body []byte) *traceHalf {
	half := &traceHalf{Header: map[string]string{}, Bytes: len(body)}
	for name, value := range header {
		if strings.HasSuffix(name, "authorization") || strings.HasSuffix(name, "-token") || strings.Contains(name, "signature") || name == "cookie" {
			value = redact.Mask
		}
		half.Header[c.Redact(name)] = c.Redact(value)
	}
	switch {
	case len(body) == 0:
	case c.Sensitive:
		half.Body = redact.Mask
	case !utf8.Valid(body):
		half.Body = "[binary]" // in which no secret could be recognised
	default:
		// Cutting comes second, so that it leaves no part of a known secret.
		body = c.set.secrets.Known(body)
		half.Body = c.Redact(strings.ToValidUTF8(string(body[:min(len(body), maxTracedBody)]), ""))
		if len(body) > maxTracedBody {
			half.Body += "…"
		}
	}
	return half
}

func (c *Call) writeTrace(line traceLine) {
	s := c.set
	if s.trace == nil {
		return
	}
	line.Time, line.Export = line.Time.UTC(), c.export
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(line)
	if err == nil {
		s.traceMu.Lock()
		_, err = s.trace.Write(text.Bytes())
		s.traceMu.Unlock()
	}
	if err != nil {
		// A full disk is no reason to abandon a cluster half made.
		s.traceFailed.Do(func() { s.tell(abi.LogWarn, fmt.Sprintf("the trace is incomplete: %v", err)) })
	}
}
