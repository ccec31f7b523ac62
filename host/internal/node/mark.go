package node

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/slipway/slipway/host/internal/node/footprint"
)

// Mark says whose a server is. It is written before anything else, and removed after
// all else, so whatever is found beside it is that cluster's. Its zero value is none.
type Mark struct{ ID, Cluster, Machine string }

func (m Mark) text() string { return m.ID + " " + m.Cluster + " " + m.Machine }

// parseMark takes any text for someone's mark.
func parseMark(text string) Mark {
	words := strings.Fields(text)
	if len(words) == 3 {
		return Mark{words[0], words[1], words[2]}
	} else if len(words) > 0 {
		return Mark{"?", "?", "?"}
	}
	return Mark{}
}

const (
	// A link fails if its name exists, so of two clusters only one gets the server.
	claimScript = `
if [ ! -e "$1" ]; then
	new=$(mktemp "$1.XXXXXX")
	trap 'rm -f "$new"' EXIT
	echo "$2" >"$new"
	chmod 644 "$new"
	sync "$new"
	ln "$new" "$1" || true
fi
cat "$1"`
	releaseScript = `
mark=$1
[ "$(cat "$mark")" = "$2" ] || { echo "its mark has changed" >&2; exit 1; }
shift 2
rm -rf --one-file-system -- "$@"
rm -f -- "$mark"
sync "$(dirname "$mark")"`
)

// Mark reads the server's.
func (c *Conn) Mark(ctx context.Context) (Mark, error) {
	var output bytes.Buffer
	err := c.script(ctx, nil, &output, `if [ -e "$1" ]; then cat "$1"; fi`, footprint.Mark)
	return parseMark(output.String()), err
}

// Claim marks the server, and fails if it has another mark.
func (c *Conn) Claim(ctx context.Context, mark Mark) error {
	var output bytes.Buffer
	if err := c.script(ctx, nil, &output, claimScript, footprint.Mark, mark.text()); err != nil {
		return fmt.Errorf("writing %s: %w", footprint.Mark, err)
	}
	if found := parseMark(output.String()); found != mark {
		return fmt.Errorf("the cluster %q (ID %s) has just taken it as %s", found.Cluster, found.ID, found.Machine)
	}
	return nil
}

// Release ends a reset: it removes the agent, with what that needed to the last, and then the mark.
func (c *Conn) Release(ctx context.Context, mark Mark) error {
	return c.script(ctx, nil, nil, releaseScript, append([]string{footprint.Mark, mark.text()}, footprint.Agent...)...)
}
