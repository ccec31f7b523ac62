package node

import (
	"context"
	"io"
)

const secretScript = `
umask 077
mkdir -p "$(dirname "$1")"
rm -f "$1.part"
trap 'rm -f "$1.part"' EXIT
cat >"$1.part"
mv "$1.part" "$1"`

// Upload streams a file that only root may read to the machine. A stream that
// breaks off can leave it short, so its reader must be able to tell.
func (c *Conn) Upload(ctx context.Context, path string, content io.Reader) error {
	return c.script(ctx, content, nil, secretScript, path)
}
