// Command slipway-node is the agent that Slipway uploads to each machine.
package main

import (
	"os"

	"github.com/slipway/slipway/host/agent"
)

func main() { os.Exit(agent.Main()) }
