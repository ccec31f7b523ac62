package steps

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/assets"
)

type program struct{ job }

func (p program) satisfied(context.Context) bool {
	installed, err := os.Open(p.path(p.step.Program))
	if err != nil {
		return false
	}
	defer func() { _ = installed.Close() }()
	if info, err := installed.Stat(); err != nil || info.Mode()&0o100 == 0 {
		return false
	}
	hash := sha256.New()
	_, err = io.Copy(hash, installed)
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == p.step.Asset.SHA256
}

func (p program) apply(_ context.Context, asset string) error {
	target := p.path(p.step.Program)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	scratch := target + ".new"
	_ = os.Remove(scratch)
	// A link saves a copy, but /var may be a file system of its own.
	if os.Link(asset, scratch) != nil {
		if err := copyFile(asset, scratch); err != nil {
			return err
		}
	}
	if err := os.Chmod(scratch, 0o755); err != nil {
		return err
	}
	return os.Rename(scratch, target)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

type archive struct{ job }

func (a archive) satisfied(context.Context) bool { return a.stamped() && a.missing() == "" }

func (a archive) apply(_ context.Context, asset string) error {
	want := a.step.Archive
	dir := a.path(want.Dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if _, err := assets.Unpack(asset, dir, func(member string) bool {
		return len(want.Members) == 0 || slices.Contains(want.Members, member)
	}); err != nil {
		return err
	}
	if member := a.missing(); member != "" {
		return fmt.Errorf("the archive of %s has no %s", a.step.Asset, member)
	}
	return a.writeStamp()
}

func (a archive) missing() string {
	for _, member := range a.step.Archive.Members {
		if _, err := os.Stat(a.path(a.step.Archive.Dir, member)); err != nil {
			return member
		}
	}
	return ""
}

type image struct{ job }

func (i image) satisfied(ctx context.Context) bool {
	if !i.stamped() {
		return false
	}
	names, _ := query(ctx, "ctr", "--connect-timeout=2s", "--namespace=k8s.io", "images", "list", "--quiet")
	return slices.Contains(strings.Fields(names), i.step.Asset.Image)
}

func (i image) apply(ctx context.Context, asset string) error {
	// The kubelet must not collect an image that cannot be pulled again.
	if err := i.exec(ctx, "ctr", "--namespace=k8s.io", "images", "import", "--label=io.cri-containerd.pinned=pinned", "--local", asset); err != nil {
		return err
	}
	return i.writeStamp()
}
