package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// Agent is the agent's executable for one architecture.
type Agent struct {
	binary []byte
	sha256 string
}

// NewAgent prepares an executable for uploading.
func NewAgent(binary []byte) Agent {
	sum := sha256.Sum256(binary)
	return Agent{binary, hex.EncodeToString(sum[:])}
}

const (
	inspectScript = `
uname -m
stat --file-system --format=%T /sys/fs/cgroup
if [ ! -s /run/systemd/container ]; then echo
elif grep -Eq '^[^ ]+ / overlay [^ ]*,(fsync=)?volatile[, ]' /proc/mounts; then echo volatile
else echo container; fi
if [ -f "$1" ]; then sha256sum "$1"; fi`
	// An upload that is cut short fails the check, and so is never installed.
	uploadScript = `
new=$(mktemp "$1.XXXXXX")
trap 'rm -f "$new"' EXIT
cat >"$new"
echo "$2  $new" | sha256sum --check --quiet >&2
chmod 755 "$new"
mv "$new" "$1"`
)

// Facts are what a machine says of itself.
type Facts struct {
	// Arch is in Go's words.
	Arch     string
	CgroupV1 bool
	// Container says that its kernel is another machine's.
	Container bool
	// Volatile says that it is also on an overlay that ignores fsync.
	Volatile bool
}

// Install uploads the agent, unless the machine has this very one.
func (c *Conn) Install(ctx context.Context, agentFor func(arch string) (Agent, error)) (Facts, error) {
	var output bytes.Buffer
	if err := c.script(ctx, nil, &output, inspectScript, protocol.AgentPath); err != nil {
		return Facts{}, fmt.Errorf("running a command as root: %w", err)
	}
	processor, rest, _ := strings.Cut(output.String(), "\n")
	cgroups, rest, _ := strings.Cut(rest, "\n")
	container, installed, _ := strings.Cut(rest, "\n")
	facts := Facts{Arch: map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[processor], CgroupV1: cgroups != "cgroup2fs", Container: container != "", Volatile: container == "volatile"}
	if facts.Arch == "" {
		return Facts{}, fmt.Errorf("the machine's processor is %q; use a type with an amd64 or arm64 one", processor)
	}
	agent, err := agentFor(facts.Arch)
	if err != nil {
		return Facts{}, err
	}
	if !strings.HasPrefix(installed, agent.sha256) {
		if err := c.script(ctx, bytes.NewReader(agent.binary), nil, uploadScript, protocol.AgentPath, agent.sha256); err != nil {
			return Facts{}, fmt.Errorf("uploading the agent: %w", err)
		}
	}
	return facts, nil
}
