//go:build conformance

package digitaloceansim_test

import (
	"testing"

	"github.com/slipway/slipway/internal/conformance/conformancetest"
)

func TestConformanceDigitalOcean(t *testing.T) { conformancetest.Run(t, provider) }
