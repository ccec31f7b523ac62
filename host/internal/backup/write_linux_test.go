package backup

import (
	"math/rand/v2"
	"testing"

	"github.com/slipway/slipway/internal/hardship"
)

func TestAFullDiskOrAKillLeavesNoPartOfABackup(t *testing.T) {
	hardship.CutWrites(t, func(dir string, version int) error {
		random := rand.New(rand.NewPCG(uint64(version), 0))
		_, err := inFolder(dir).Add(t.Context(), contentsOf(t, random, randomSnapshot(random, 1000)))
		return err
	})
}
