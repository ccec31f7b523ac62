package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
)

// firstBoot is a shell script, which is what Anexia documents for its Debian
// templates, and which cloud-init runs too. The first line that has a key counts,
// so the cluster's go before any with which the template bars root. The host key
// comes last, since the host logs in as soon as it sees that.
func firstBoot(access abi.Access) string {
	return `#!/bin/sh
set -eu
umask 077
mkdir -p /root/.ssh
cd /root/.ssh
touch authorized_keys
printf '%s\n' ` + quote(strings.Join(access.AuthorizedKeys, "\n")) + ` | cat - authorized_keys >authorized_keys.new
mv authorized_keys.new authorized_keys
cd /etc/ssh
printf '%s\n' ` + quote(strings.TrimSpace(access.HostPublicKey)) + ` >ssh_host_ed25519_key.pub
printf '%s\n' ` + quote(strings.TrimSpace(access.HostKey)) + ` >ssh_host_ed25519_key
systemctl try-reload-or-restart ssh.service || systemctl try-reload-or-restart sshd.service
`
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
