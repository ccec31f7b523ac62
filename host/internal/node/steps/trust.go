package steps

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway/slipway/abi"
)

// trustStore's update would leave the links to certificates that have gone, were it not fresh.
func (apt) trustStore() (string, []string) {
	return "/usr/local/share/ca-certificates", []string{"update-ca-certificates", "--fresh"}
}

func (dnf) trustStore() (string, []string) {
	return "/etc/pki/ca-trust/source/anchors", []string{"update-ca-trust", "extract"}
}

type trust struct{ job }

func certificateFile(dir, certificate string) abi.File {
	sum := sha256.Sum256([]byte(certificate))
	return abi.File{Path: fmt.Sprintf("%s/slipway-%x.crt", dir, sum[:8]), Content: certificate}
}

func (t trust) satisfied(context.Context) bool {
	manager, err := t.packageManager()
	if err != nil {
		return false
	}
	dir, _ := manager.trustStore()
	for _, certificate := range t.step.Trust {
		if !t.hasFile(certificateFile(dir, certificate)) {
			return false
		}
	}
	return t.stamped()
}

func (t trust) apply(ctx context.Context, _ string) error {
	if err := t.setTrust(ctx, t.step.Trust); err != nil {
		return err
	}
	return t.writeStamp()
}

func (j job) setTrust(ctx context.Context, certificates []string) error {
	manager, err := j.packageManager()
	if err != nil {
		return err
	}
	dir, update := manager.trustStore()
	wanted := map[string]bool{}
	for _, certificate := range certificates {
		file := certificateFile(dir, certificate)
		wanted[j.path(file.Path)], err = true, errors.Join(err, j.writeFile(file))
	}
	present, _ := filepath.Glob(j.path(dir, "slipway-????????????????.crt")) // the pattern is sound
	for _, path := range present {
		if !wanted[path] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	// A machine that lacks the program gets it with a node's packages, and that runs it.
	if _, missing := exec.LookPath(update[0]); err == nil && missing == nil {
		err = j.exec(ctx, update...)
	}
	return err
}
