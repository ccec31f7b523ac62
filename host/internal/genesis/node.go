package genesis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

const (
	lookAgain = 100 * time.Millisecond
	// stopPatience is how long the kubelet may take to end a pod whose manifest is gone.
	stopPatience = 2 * time.Minute
)

// Node is the file system that the package's paths are in. The zero value is this machine's.
type Node struct{ Root string }

func (n Node) path(name string) string { return filepath.Join(n.Root, name) }

// Start reads an [Order], and has the kubelet start a pod for it. A pod that is at
// the same job is left to go on, and any other is stopped first.
func (n Node) Start(ctx context.Context, in io.Reader) error {
	var order Order
	if err := json.NewDecoder(in).Decode(&order); err != nil {
		return fmt.Errorf("reading the order: %w", err)
	}
	job := order.Job.digest()
	if status, err := n.status(); err == nil && status.Job == job && !status.Ended && n.has(ManifestPath) && n.busy() {
		return nil
	}
	unlock, err := n.evict(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// The pause image trusts nobody, and a chart's schema may refer to another by URL.
	for _, path := range []string{"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt"} {
		if roots, err := os.ReadFile(n.path(path)); err == nil {
			order.Roots = roots
		}
	}
	log, err := n.openLog()
	if err != nil {
		return err
	}
	// The manifest comes first: a pod that finds no order removes it, but nothing would remove an order that has no pod.
	if err := errors.Join(log.Close(), n.write(statusPath, Status{Job: job})); err != nil {
		return err
	}
	if err := atomicfile.Write(n.path(ManifestPath), order.Pod, 0o600); err != nil {
		return err
	}
	return n.write(orderPath, order)
}

// Stop ends any pod, and removes what it was given.
func (n Node) Stop(ctx context.Context) error {
	unlock, err := n.evict(ctx)
	if err == nil {
		unlock()
	}
	return err
}

// evict returns with the lock that a pod holds while it works.
func (n Node) evict(ctx context.Context) (unlock func(), err error) {
	if err := errors.Join(os.MkdirAll(n.path(Dir), 0o700), n.clear()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	if unlock, err = n.lock(ctx); err != nil {
		return nil, fmt.Errorf("the earlier genesis pod does not stop: %w; check that the node's kubelet runs", err)
	}
	return unlock, nil
}

func (n Node) lock(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(n.path(lockPath))
	_, err = lock.TryLockContext(ctx, lookAgain)
	return func() { _ = lock.Close() }, err
}

func (n Node) busy() bool {
	lock := flock.New(n.path(lockPath))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryLock()
	return err == nil && !free
}

// clear removes the manifest last, since the pod is killed for that.
func (n Node) clear() error {
	for _, name := range []string{orderPath, ManifestPath} {
		if err := os.Remove(n.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Follow writes the [Status] as a line of JSON each time that it changes, until the pod's manifest is gone.
func (n Node) Follow(ctx context.Context, out io.Writer) error {
	var last *Status
	for {
		gone := !n.has(ManifestPath)
		status, err := n.status()
		if err != nil {
			return err
		}
		if gone && !status.Ended {
			status.Error = "its manifest was removed before it had finished"
		}
		if status.Ended = gone; last == nil || !reflect.DeepEqual(*last, status) {
			if err := json.NewEncoder(out).Encode(status); err != nil || gone {
				return err
			}
		}
		last = &status
		if err := sleep(ctx, lookAgain); err != nil {
			return err
		}
	}
}

func (n Node) has(name string) bool {
	_, err := os.Stat(n.path(name))
	return err == nil
}

func (n Node) openLog() (*os.File, error) {
	return os.OpenFile(n.path(LogPath), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (n Node) status() (Status, error) { return read[Status](n.path(statusPath)) }

func read[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func (n Node) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(n.path(name), data, 0o600)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
