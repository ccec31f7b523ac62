//go:build unix

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/cloudscript"
)

// TestScripts runs those that need no cloud. The rest are in internal/kubevirtsim.
func TestScripts(t *testing.T) {
	cloudscript.Run(t, "kubevirt", func(*testscript.Env) cloudscript.Cloud { return nil })
}
