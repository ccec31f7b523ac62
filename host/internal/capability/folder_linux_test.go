package capability

import (
	"fmt"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/hardship"
)

func TestAFullDiskOrAKillLeavesAPluginsFileAsItWas(t *testing.T) {
	hardship.CutWrites(t, func(dir string, version int) error {
		_, _, err := useFS(t, newSet(t, Config{Dir: dir}), abi.FSWrite, "order", fmt.Sprint("the order that was sent in version ", version))
		return err
	})
}
