package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// Machines returns the names on the cluster's roster. It reads only the state.
func (c *Cluster) Machines(ctx context.Context) (names []string, err error) {
	s, err := c.existing(ctx)
	if err != nil {
		return nil, err
	}
	for _, machine := range s.Roster.Machines {
		names = append(names, machine.Name)
	}
	return names, nil
}

// Endpoint returns the API server's URL. It reads only the state.
func (c *Cluster) Endpoint(ctx context.Context) (string, error) {
	s, err := c.existing(ctx)
	if err != nil {
		return "", err
	}
	if s.Endpoint.External == "" {
		return "", errors.New("the cluster has no API address yet; finish it with `slipway apply`")
	}
	return "https://" + publicAddress(s), nil
}

// DefaultKubeconfigTTL is the default of [KubeconfigOptions.TTL].
const DefaultKubeconfigTTL = 30 * 24 * time.Hour

// KubeconfigOptions are optional settings for [Cluster.Kubeconfig].
type KubeconfigOptions struct {
	// TTL is how long its certificate is valid.
	TTL time.Duration
	// Merge adds it to the user's own kubeconfig too, as the current context.
	Merge bool
}

// Kubeconfig issues an administrator's kubeconfig, and proves that it works.
func (c *Cluster) Kubeconfig(ctx context.Context, options KubeconfigOptions) ([]byte, error) {
	if options.TTL == 0 {
		options.TTL = DefaultKubeconfigTTL
	} else if options.TTL < time.Minute {
		return nil, fmt.Errorf("a lifetime of %s is too short for a kubeconfig; give at least 1m", options.TTL)
	}
	s, err := c.unsealed(ctx)
	if err != nil {
		return nil, err
	}
	if !s.Initialised {
		return nil, errors.New("the control plane has not been started yet; finish the cluster with `slipway apply`")
	}
	tunnels := c.tunnelsOf(s)
	defer tunnels.Close()
	access, client, err := tunnels.Admin(publicAddress(s), options.TTL)
	if err == nil {
		err = unreachable(s, client.Ready(ctx))
	}
	if err != nil {
		return nil, c.safe(err)
	}
	if s.Endpoint.Private {
		c.notice("%s is private: this kubeconfig works only from the cluster's network, or one that is joined to it.", publicAddress(s))
	}
	if options.Merge && c.tenant == nil {
		path, err := access.Merge(ctx)
		if err != nil {
			return nil, err
		}
		c.notice("Added the context %s to %s, and made it the current one.", access.Context(), path)
	}
	return access.Kubeconfig()
}

func (c *Cluster) unsealed(ctx context.Context) (*state.State, error) {
	s, err := c.existing(ctx)
	if err != nil {
		return nil, err
	}
	return s, s.Unseal(c.keyring())
}

// publicAddress is the API server's host:port, under the user's own name for it.
func publicAddress(s *state.State) string {
	if _, port, err := net.SplitHostPort(s.Endpoint.External); err == nil && s.Cluster.API.Name != "" {
		return net.JoinHostPort(s.Cluster.API.Name, port)
	}
	return s.Endpoint.External
}

// tunnelsOf is for an unsealed state that nothing changes meanwhile.
func (c *Cluster) tunnelsOf(s *state.State) *provision.Tunnels {
	return provision.NewTunnels(c.world, func(read func(*state.State)) { read(s) })
}

func unreachable(s *state.State, err error) error {
	if err == nil {
		return nil
	}
	mend := "`slipway plan` shows whether a machine has stopped or is gone"
	if len(s.Roster.Hosts) > 0 {
		mend = "check that the control plane's servers are up (`slipway logs HOST`), and that " + publicAddress(s) + " leads to them"
	} else if name := s.Cluster.API.Name; name != "" {
		mend = fmt.Sprintf("check that %s leads to %s; %s", name, s.Endpoint.External, mend)
	}
	return fmt.Errorf("the API server does not answer: %w; %s", err, mend)
}
