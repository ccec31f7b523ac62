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
	inspectScript = `uname -m; if [ -f "$1" ]; then sha256sum "$1"; fi`
	// An upload that is cut short fails the check, and so is never installed.
	uploadScript = `
new=$(mktemp "$1.XXXXXX")
trap 'rm -f "$new"' EXIT
cat >"$new"
echo "$2  $new" | sha256sum --check --quiet >&2
chmod 755 "$new"
mv "$new" "$1"`
)

// Install uploads the agent unless the machine has this very one, and returns
// the machine's architecture in Go's words.
func (c *Conn) Install(ctx context.Context, agentFor func(arch string) (Agent, error)) (arch string, err error) {
	var output bytes.Buffer
	if err := c.script(ctx, nil, &output, inspectScript, protocol.AgentPath); err != nil {
		return "", fmt.Errorf("running a command as root: %w", err)
	}
	processor, installed, _ := strings.Cut(output.String(), "\n")
	arch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[processor]
	if arch == "" {
		return "", fmt.Errorf("the machine's processor is %q; use a type with an amd64 or arm64 one", processor)
	}
	agent, err := agentFor(arch)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(installed, agent.sha256) {
		if err := c.script(ctx, bytes.NewReader(agent.binary), nil, uploadScript, protocol.AgentPath, agent.sha256); err != nil {
			return "", fmt.Errorf("uploading the agent: %w", err)
		}
	}
	return arch, nil
}
