package fleet

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/state"
)

const requestTimeout = 30 * time.Second

// Target says which management cluster a change goes to, and whom to ask first.
type Target struct {
	// Kubeconfig and Context default to those of kubectl.
	Kubeconfig, Context string
	// Confirm, if set, is shown the API server's URL and the steps before anything changes, and can refuse
	// them with an error. There are no steps if all is done already.
	Confirm func(server string, steps []string) error
	// OnEvent, if set, is told of progress.
	OnEvent func(host.Event)
}

// reach returns the way there, and the context's namespace. It sends nothing.
func (t Target) reach() (config *rest.Config, home state.Home, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = t.Kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: t.Context})
	if config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, home, "", errors.New("there is no kubeconfig; name the management cluster's with --kubeconfig, or in KUBECONFIG")
	} else if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err == nil && t.Kubeconfig != "" {
		home.Kubeconfig, err = filepath.Abs(t.Kubeconfig)
	}
	if err != nil {
		return nil, home, "", fmt.Errorf("reading the kubeconfig: %w; `kubectl config get-contexts` shows what --context can name", err)
	}
	home.Server, home.Context = config.Host, t.Context
	config.UserAgent, config.QPS, config.Timeout = "slipway", -1, requestTimeout
	return config, home, namespace, nil
}

func (t Target) confirm(server string, steps []string) error {
	if t.Confirm == nil {
		return nil
	}
	shown := make([]string, len(steps))
	for i, step := range steps {
		shown[i] = capability.Printable(step)
	}
	return t.Confirm(server, shown)
}

func (t Target) notice(text string) {
	if t.OnEvent != nil {
		t.OnEvent(host.Event{Kind: host.EventNotice, Message: printable(text)})
	}
}

// printable escapes what could steer a terminal, since messages quote what tenants and pods have written.
func printable(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = capability.Printable(line)
	}
	return strings.Join(lines, "\n")
}

type printableError struct{ error }

func (e printableError) Error() string { return printable(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }

func safe(err error) error {
	if err == nil {
		return nil
	}
	return printableError{err}
}
