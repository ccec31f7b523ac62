package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

type keys struct{ job }

func (k keys) satisfied(ctx context.Context) bool {
	account, err := findUser(ctx, k.step.Keys.User)
	if err != nil {
		return false
	}
	text, _ := os.ReadFile(k.authorizedKeys(account))
	return string(text) == withBlock(string(text), "", k.step.Keys.Lines)
}

func (k keys) apply(ctx context.Context, _ string) error { return k.setKeys(ctx, *k.step.Keys) }

var errNoUser = errors.New("the machine has no such user")

// findUser asks getent, which also knows the users of a directory service.
func findUser(ctx context.Context, name string) (user.User, error) {
	entry, _ := query(ctx, "getent", "passwd", "--", name)
	fields := strings.Split(entry, ":")
	if len(fields) < 7 {
		return user.User{}, fmt.Errorf("%w: %s", errNoUser, name)
	}
	return user.User{Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}, nil
}

// authorizedKeys follows a link, which a write would otherwise replace.
func (r *runner) authorizedKeys(account user.User) string {
	path := r.path(account.HomeDir, ".ssh", "authorized_keys")
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (r *runner) setKeys(ctx context.Context, want protocol.Keys) error {
	account, err := findUser(ctx, want.User)
	if errors.Is(err, errNoUser) && len(want.Lines) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	path := r.authorizedKeys(account)
	old, err := os.ReadFile(path)
	isNew := isAbsent(err)
	if err != nil && !isNew {
		return err
	}
	text := withBlock(string(old), "", want.Lines)
	if text == string(old) {
		return nil
	}
	if isNew {
		// sshd reads the file as the user. It is theirs before it has a key, since a write keeps the owner.
		uid, err1 := strconv.Atoi(account.Uid)
		gid, err2 := strconv.Atoi(account.Gid)
		dir := filepath.Dir(path)
		if err := errors.Join(err1, err2, os.MkdirAll(dir, 0o700)); err != nil {
			return err
		}
		if err := errors.Join(os.Chown(dir, uid, gid), os.WriteFile(path, nil, 0o600), os.Chown(path, uid, gid)); err != nil {
			return err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(text), info.Mode().Perm())
}
