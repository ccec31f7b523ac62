package genesis

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway/slipway/host/internal/redact"
)

const (
	tailLines = 15
	lineBytes = 1000
	// shortestSecret is less than [redact.Set] takes. Masking a shorter one would garble every line.
	shortestSecret = 4
	// grace is how long helm may run past the deadline, since each hook has the whole timeout to itself.
	grace = time.Minute
)

// helm is one attempt at a release.
type helm struct {
	*run
	Release
	deadline time.Time
	// tail is the end of the attempt's log.
	tail []string
}

// notOurs is the error for a release that lacks [OwnerLabel].
type notOurs struct{}

func (notOurs) Error() string {
	return "a release of this name exists, and Slipway did not install it; it is left as it is"
}

// revision is an entry of `helm history`.
type revision struct {
	Revision    int    `json:"revision"`
	Status      string `json:"status"`
	Description string `json:"description"`
}

func (r revision) worked() bool { return r.Status == "deployed" || r.Status == "superseded" }

// attempt calls begin before it changes anything.
func (h *helm) attempt(ctx context.Context, begin func(Verb)) error {
	history, err := h.history(ctx)
	if _, stranger := errors.AsType[notOurs](err); h.Chart == nil && (stranger || err == nil && len(history) == 0) {
		return nil
	} else if err != nil {
		return err
	}
	var last, good revision
	for _, last = range history {
		if last.worked() {
			good = last
		}
	}
	switch {
	case h.Chart == nil:
		begin(Remove)
		return h.change(ctx, "uninstall", "--wait")
	case last.Status == "deployed" && last.Description == h.Inputs:
		h.logf("is up to date")
		return nil
	case len(history) == 0:
		begin(Install)
	case good.Revision == 0 || strings.HasPrefix(last.Status, "uninstall"):
		// The hooks of a release that never worked may wait for it to.
		begin(Install)
		err = h.change(ctx, "uninstall", "--wait", "--no-hooks")
	case strings.HasPrefix(last.Status, "pending"):
		// helm was killed, and refuses to upgrade until another revision is on top.
		begin(Upgrade)
		err = h.change(ctx, "rollback", strconv.Itoa(good.Revision), "--no-hooks", "--force-conflicts")
	default:
		begin(Upgrade)
	}
	if err != nil {
		return err
	}
	return h.install(ctx)
}

// history returns the release's revisions, oldest first.
func (h *helm) history(ctx context.Context) (history []revision, err error) {
	var found []json.RawMessage
	list := []string{"list", "--filter=^" + regexp.QuoteMeta(h.Name) + "$"}
	if err := h.query(ctx, &found, append(list, "--selector="+OwnerLabel+"="+h.order.Job.Owner)...); err != nil {
		return nil, err
	}
	if len(found) > 0 {
		err = h.query(ctx, &history, "history", h.Name)
	} else if err = h.query(ctx, &found, list...); err == nil && len(found) > 0 {
		err = notOurs{}
	}
	return history, err
}

func (h *helm) install(ctx context.Context) error {
	if err := h.order.Access.createNamespace(ctx, h.Namespace); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(h.node.path(ScratchDir), "release")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	chart, values := filepath.Join(dir, "chart.tgz"), filepath.Join(dir, "values.json")
	if err := errors.Join(os.WriteFile(chart, h.Chart, 0o600), os.WriteFile(values, h.Values, 0o600)); err != nil {
		return err
	}
	wait := "--wait=watcher"
	if h.NoWait {
		wait = "--wait=hookOnly"
	}
	// Without --reset-values, dropping the last value would keep them all.
	return h.change(ctx, "upgrade", chart, "--install", "--values="+values, "--reset-values",
		"--labels="+OwnerLabel+"="+h.order.Job.Owner, "--description="+h.Inputs, "--take-ownership="+strconv.FormatBool(h.Adopt),
		"--server-side=true", "--force-conflicts", wait, "--wait-for-jobs", "--hide-notes", "--skip-schema-validation="+strconv.FormatBool(h.NoSchema))
}

// change runs a command on the release.
func (h *helm) change(ctx context.Context, command string, args ...string) error {
	timeout := min(h.Timeout, max(time.Until(h.deadline), shortestAttempt)).Round(time.Second)
	h.logf("helm %s", command)
	output, err := h.exec(ctx, slices.Concat([]string{command, h.Name, "--timeout=" + timeout.String()}, args)...)
	if err == nil {
		h.logf("%s", output)
	}
	return err
}

func (h *helm) query(ctx context.Context, result any, args ...string) error {
	output, err := h.exec(ctx, append(args, "--output=json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal(output, result)
}

// exec logs what helm complains of, and returns the rest.
func (h *helm) exec(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(h.deadline), 0)+grace)
	defer cancel()
	scratch := h.node.path(ScratchDir)
	cmd := exec.CommandContext(ctx, h.order.Helm, append(args, "--namespace="+h.Namespace)...)
	cmd.Env = append([]string{
		"HOME=" + scratch, "TMPDIR=" + scratch, "HELM_COLOR=never",
		"KUBECONFIG=" + filepath.Join(scratch, "kubeconfig"), "SSL_CERT_FILE=" + filepath.Join(scratch, "roots.pem"),
	}, h.order.Env...)
	// Asked to stop, helm marks the revision as failed, and does not leave it pending.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if h.logf("%s", complaints.Bytes()); err != nil {
		return nil, fmt.Errorf("helm %s: %w", args[0], err)
	}
	return output, nil
}

// unpack writes the files that every attempt reads.
func (r *run) unpack() error {
	return errors.Join(
		os.WriteFile(r.node.path(ScratchDir+"/kubeconfig"), r.order.Access.kubeconfig(), 0o600),
		os.WriteFile(r.node.path(ScratchDir+"/roots.pem"), r.order.Roots, 0o600))
}

func (h *helm) logf(format string, args ...any) {
	text := h.secrets.String(fmt.Sprintf(format, args...))
	for _, secret := range h.order.Secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, redact.Mask)
		}
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			h.log.Printf("%s: %s", h.ID(), line)
			h.tail = append(h.tail[max(0, len(h.tail)-tailLines+1):], strings.ToValidUTF8(line[:min(len(line), lineBytes)], ""))
		}
	}
}
