package node

import "context"

// bootMark is lost in a reboot. The kernel's own boot ID may be that of a container's host.
const bootMark = "/run/slipway-reboot"

// MarkBoot marks the machine's present boot, for [Conn.EndMarkedBoot].
func (c *Conn) MarkBoot(ctx context.Context) error {
	return c.script(ctx, nil, nil, `touch "$1"`, bootMark)
}

// EndMarkedBoot reboots the machine if its boot is marked. It succeeds only in a later boot.
func (c *Conn) EndMarkedBoot(ctx context.Context) error {
	return c.script(ctx, nil, nil, `if [ -e "$1" ]; then systemctl reboot; echo "it is shutting down" >&2; exit 1; fi`, bootMark)
}
