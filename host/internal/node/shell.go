package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

// Shell runs a command line, or with none a login shell, and returns its exit
// status. A login shell whose input is a terminal gets one on the machine too.
func (c *Conn) Shell(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	session, end, err := c.session(ctx)
	if err != nil {
		return 0, err
	}
	defer end()
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr
	if command != "" {
		return exitStatus(session.Run(command))
	}
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		restore, err := attachTerminal(session, int(file.Fd()))
		if err != nil {
			return 0, err
		}
		defer restore()
	}
	if err := session.Shell(); err != nil {
		return 0, err
	}
	return exitStatus(session.Wait())
}

func exitStatus(err error) (int, error) {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

func attachTerminal(session *ssh.Session, fd int) (restore func(), err error) {
	width, height, _ := term.GetSize(fd)
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), cmp.Or(height, 24), cmp.Or(width, 80), nil); err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		// Not every system has a signal for a resized window.
		for {
			select {
			case <-done:
				return
			case <-time.After(250 * time.Millisecond):
			}
			if w, h, err := term.GetSize(fd); err == nil && (w != width || h != height) {
				width, height = w, h
				_ = session.WindowChange(h, w)
			}
		}
	}()
	return func() { close(done); _ = term.Restore(fd, before) }, nil
}

// The script uses only what the image has, so it works where the agent never ran.
const logsScript = `
echo "==> first boot <=="
if [ -f /var/log/cloud-init-output.log ]; then
	tail -n "$1" /var/log/cloud-init-output.log
else
	journalctl --no-pager --quiet _PID=1 | head -n "$1"
fi
echo; echo "==> agent <=="
if [ -f "$2" ]; then tail -n "$1" "$2"; fi
if [ -f "$3" ]; then echo; echo "==> add-ons <=="; tail -n "$1" "$3"; fi
for unit in containerd kubelet slipway-routes slipway-shortcut slipway-proxy; do
	echo; echo "==> $unit <=="
	journalctl --no-pager --quiet --lines="$1" --unit="$unit"
done`

// Logs writes up to so many lines of each log that tells how the node came up.
func (c *Conn) Logs(ctx context.Context, lines int, out io.Writer) error {
	return c.script(ctx, nil, out, logsScript, strconv.Itoa(lines), protocol.LogPath, genesis.LogPath)
}
