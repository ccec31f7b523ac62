//go:build e2elong && linux

package testscripts

import "testing"

func TestLongScripts(t *testing.T) { runScripts(t, "long") }
