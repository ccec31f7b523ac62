package steps

import (
	"context"
	"fmt"
	"os"

	"github.com/slipway/slipway/abi"
)

// These two files make kubeadm safe to repeat. Unlike stamps they do not depend
// on the configuration: a node that has finished is never reset.
const (
	kubeadmStarted  = workDir + "/kubeadm.started"
	kubeadmFinished = workDir + "/kubeadm.finished"
)

type kubeadm struct{ job }

func (k kubeadm) exists(path string) bool {
	_, err := os.Stat(k.path(path))
	return err == nil
}

func (k kubeadm) satisfied(context.Context) bool { return k.exists(kubeadmFinished) }

func (k kubeadm) apply(ctx context.Context, _ string) error {
	want := k.step.Kubeadm
	defer func() {
		for _, path := range want.Discard {
			_ = os.Remove(k.path(path))
		}
	}()
	if k.exists(kubeadmStarted) {
		if err := k.exec(ctx, "kubeadm", "reset", "--force"); err != nil {
			return fmt.Errorf("undoing an earlier attempt: %w", err)
		}
	}
	for _, file := range append(want.Files, abi.File{Path: kubeadmStarted}) {
		if err := k.writeFile(file); err != nil {
			return err
		}
	}
	if err := k.exec(ctx, append([]string{"kubeadm"}, want.Args...)...); err != nil {
		return fmt.Errorf("%w%s", err, journal(ctx, "kubelet.service"))
	}
	return k.writeFile(abi.File{Path: kubeadmFinished})
}
