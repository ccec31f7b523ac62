package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// cache keeps what each step made, in steps/<name>/<hash of its inputs>. One process has it at a time.
type cache struct {
	dir      string
	progress io.Writer
	lock     *flock.Flock
}

// artifact is a file that a step made.
type artifact struct {
	path, sha256 string
}

// workshop is where a step runs: it leaves its results, plain files, in out, and may do as it likes in scratch.
type workshop struct {
	out, scratch string
	log          io.Writer
}

const sumsName = "sums.json"

func openCache(ctx context.Context, dir string, progress io.Writer) (*cache, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	c := &cache{dir: dir, progress: progress, lock: flock.New(filepath.Join(dir, "bundle.lock"))}
	locked, err := c.lock.TryLock()
	if err == nil && !locked {
		c.say("waiting for another `make bundle` to end")
		_, err = c.lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return c, nil
}

func (c *cache) close() { _ = c.lock.Close() }

func (c *cache) say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.progress, "bundle: "+format+"\n", args...)
}

// step returns the files that build made from these inputs, by name, running it only if they are not in the cache.
// A cached file is hashed at each use, since a bundle links to it and so can damage it.
func (c *cache) step(name string, inputs []string, build func(workshop) error) (map[string]artifact, error) {
	home := filepath.Join(c.dir, "steps", name)
	key := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	entry := filepath.Join(home, hex.EncodeToString(key[:8]))
	if files, ok := readEntry(entry); ok {
		return files, nil
	}

	// This clears entries for other inputs, and what an interrupted run left.
	if err := os.RemoveAll(home); err != nil {
		return nil, err
	}
	w := workshop{out: entry, scratch: filepath.Join(home, "scratch")}
	if err := errors.Join(os.MkdirAll(w.out, 0o755), os.MkdirAll(w.scratch, 0o755)); err != nil {
		return nil, err
	}
	err := c.logged(name, func(log io.Writer) error {
		w.log = log
		return build(w)
	})
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(w.scratch); err != nil {
		return nil, err
	}
	return sealEntry(entry)
}

// logged runs work, and shows the end of its output only if it fails.
func (c *cache) logged(name string, work func(log io.Writer) error) error {
	c.say("making %s", name)
	var log strings.Builder
	if err := work(&log); err != nil {
		lines := strings.SplitAfter(log.String(), "\n")
		_, _ = io.WriteString(c.progress, strings.Join(lines[max(0, len(lines)-30):], ""))
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// sealEntry records the hashes of an entry's files, which marks it as complete.
func sealEntry(entry string) (map[string]artifact, error) {
	names, err := os.ReadDir(entry)
	if err != nil {
		return nil, err
	}
	files, sums := map[string]artifact{}, map[string]string{}
	for _, n := range names {
		a, err := hashed(filepath.Join(entry, n.Name()))
		if err != nil {
			return nil, err
		}
		files[n.Name()], sums[n.Name()] = a, a.sha256
	}
	data, err := json.Marshal(sums)
	if err != nil {
		return nil, err
	}
	return files, os.WriteFile(filepath.Join(entry, sumsName), data, 0o644)
}

func readEntry(entry string) (map[string]artifact, bool) {
	var sums map[string]string
	data, err := os.ReadFile(filepath.Join(entry, sumsName))
	if err != nil || json.Unmarshal(data, &sums) != nil {
		return nil, false
	}
	files := map[string]artifact{}
	for name, sum := range sums {
		if files[name], err = hashed(filepath.Join(entry, name)); err != nil || files[name].sha256 != sum {
			return nil, false
		}
	}
	return files, true
}

func hashed(path string) (artifact, error) {
	f, err := os.Open(path)
	if err != nil {
		return artifact{}, err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return artifact{path, hex.EncodeToString(hash.Sum(nil))}, err
}

// run runs a command in the scratch folder, with env added to the environment.
func (w workshop) run(ctx context.Context, env []string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.scratch, w.log, w.log
	cmd.Env = append(cmd.Environ(), env...)
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", command[0], command[1], errors.Join(ctx.Err(), err))
	}
	return nil
}
