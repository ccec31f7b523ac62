//go:build e2e && e2elong && linux

package e2e

import "testing"

func TestLong(t *testing.T) { runScripts(t, "long") }
