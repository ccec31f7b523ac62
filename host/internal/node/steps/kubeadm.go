package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
)

// These two files make kubeadm safe to repeat. Unlike stamps they do not depend
// on the configuration: a node that has finished is never reset.
const (
	kubeadmStarted  = workDir + "/kubeadm.started"
	kubeadmFinished = workDir + "/kubeadm.finished"
)

const (
	etcdData = "/var/lib/etcd/member"
	// nodeGrace is ample time for a Node whose kubelet is gone to stop being Ready.
	nodeGrace = 2 * time.Minute
)

type kubeadm struct{ job }

func (k kubeadm) exists(path string) bool {
	_, err := os.Stat(k.path(path))
	return err == nil
}

func (k kubeadm) finished() abi.File {
	return abi.File{Path: kubeadmFinished, Content: k.step.Kubeadm.Settings}
}

func (k kubeadm) satisfied(context.Context) bool { return k.hasFile(k.finished()) }

func (k kubeadm) apply(ctx context.Context, _ string) error {
	if k.exists(kubeadmFinished) {
		return errors.New("an earlier apply set this machine up with other settings; put the cluster file back as it was, or destroy the cluster and apply again")
	}
	want := k.step.Kubeadm
	defer func() {
		for _, path := range want.Discard {
			_ = os.Remove(k.path(path))
		}
	}()
	again := k.exists(kubeadmStarted)
	if again {
		if want.Args[0] == "join" && k.exists(etcdData) {
			return errors.New("an earlier join made this machine a member of etcd and then failed, and resetting it could cost etcd its quorum; " +
				"apply again, which takes the member out and replaces the machine")
		}
		if err := k.reset(ctx); err != nil {
			return fmt.Errorf("undoing an earlier attempt: %w", err)
		}
	}
	for _, file := range append(want.Files, abi.File{Path: kubeadmStarted}) {
		if err := k.writeFile(file); err != nil {
			return err
		}
	}
	if len(want.Seed) > 0 {
		if err := k.exec(ctx, want.Seed...); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(nodeGrace); ; {
		err := k.exec(ctx, append([]string{"kubeadm"}, want.Args...)...)
		if err == nil {
			return k.writeFile(k.finished())
		}
		// kubeadm refuses, before it changes anything, while the Node that the
		// earlier attempt registered still counts as Ready.
		if !again || !strings.Contains(err.Error(), "already exists in the cluster") || time.Now().After(deadline) {
			return fmt.Errorf("%w%s", err, journal(ctx, "kubelet.service"))
		}
		if err := sleep(ctx, 2*time.Second); err != nil {
			return err
		}
	}
}

func (k kubeadm) reset(ctx context.Context) (err error) {
	spared := map[string]*original{}
	for _, path := range k.step.Kubeadm.Spare {
		if spared[path], err = k.readOriginal(path); err != nil {
			return err
		}
	}
	err = k.exec(ctx, "kubeadm", "reset", "--force")
	for path, file := range spared {
		err = errors.Join(err, k.putBack(path, file))
	}
	return err
}
