package kube

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/internal/hardship"
)

func TestAFullDiskOrAKillLeavesTheKubeconfigAsItWas(t *testing.T) {
	hardship.CutWrites(t, func(dir string, version int) error {
		t.Setenv("KUBECONFIG", filepath.Join(dir, "config"))
		_, err := Access{Cluster: fmt.Sprint("cluster-", version), User: "admin", Server: "https://127.0.0.1:1"}.Merge(t.Context())
		return err
	})
}

func TestMergesAtOnceLoseNoClusterEvenIfTheFolderIsNew(t *testing.T) {
	const clusters = 6
	path := filepath.Join(t.TempDir(), ".kube", "config")
	t.Setenv("KUBECONFIG", path)
	var all sync.WaitGroup
	for i := range clusters {
		all.Go(func() {
			if _, err := (Access{Cluster: fmt.Sprint("cluster-", i), User: "admin", Server: "https://127.0.0.1:1"}).Merge(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if len(config.Clusters) != clusters {
		t.Errorf("it has %d of %d clusters", len(config.Clusters), clusters)
	}
}
