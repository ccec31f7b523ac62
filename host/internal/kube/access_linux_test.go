package kube

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/slipway/slipway/internal/hardship"
)

func TestAFullDiskOrAKillLeavesTheKubeconfigAsItWas(t *testing.T) {
	hardship.CutWrites(t, func(dir string, version int) error {
		t.Setenv("KUBECONFIG", filepath.Join(dir, "config"))
		_, err := Access{Cluster: fmt.Sprint("cluster-", version), User: "admin", Server: "https://127.0.0.1:1"}.Merge(t.Context())
		return err
	})
}
