package host

import (
	"strings"
	"testing"
)

func TestVersionsGoUpOneMinorAtATime(t *testing.T) {
	for _, c := range []struct{ lowest, highest, want, refusal string }{
		{"1.33.4", "1.33.4", "1.33.4", ""},
		{"1.33.4", "1.33.4", "1.33.10", ""},
		{"1.33.4", "1.33.4", "1.34.0", ""},
		{"1.33.4", "1.34.3", "1.34.5", ""},
		{"1.33.4", "1.33.4", "1.35.0", "apply a release of 1.34 first"},
		{"1.33.4", "1.33.5", "1.35.0", "apply a release of 1.34 first"},
		{"1.33.4", "1.34.3", "1.35.0", `finish that first: set it to "1.34.3"`},
		{"1.33.10", "1.33.10", "1.33.9", `set it to "1.33.10" or later`},
		{"1.33.4", "1.34.3", "1.33.4", `set it to "1.34.3" or later`},
	} {
		if cause, mend := refuseVersion(c.lowest, c.highest, c.want); (cause == "") != (c.refusal == "") || !strings.Contains(mend, c.refusal) {
			t.Errorf("%+v: got %q; %q", c, cause, mend)
		}
	}
}
