//go:build !wasip1

package sdk

import (
	"fmt"
	"testing"
)

func TestFindTellsWhatIsGoneFromWhatFailed(t *testing.T) {
	native := exchange
	defer func() { exchange = native }()
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"items":[{"ID":7}]}`, "&{7} <nil>"},
		{404, `{}`, "<nil> <nil>"},
		{200, `{}`, "<nil> the reply to GET /servers/7 has no server"},
		{403, `no`, "<nil> GET /servers/7: status 403: no"},
	} {
		exchange = func(string, []byte) []byte {
			return fmt.Appendf(nil, "{\"result\":{\"status\":%d}}\n%s", c.status, c.body)
		}
		if got := fmt.Sprint(Find[struct{ ID int }](API{}, "/servers/7", "server")); got != c.want {
			t.Errorf("status %d with %s gave %s", c.status, c.body, got)
		}
	}
}
