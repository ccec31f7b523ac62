package steps

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"time"
)

// These are variables so that tests need not wait.
var (
	// steadyFor is how long a program must stay healthy. Some answer, and then find a fault and exit.
	steadyFor = 3 * time.Second
	// probePatience is for a service, and swapPatience is what kubeadm allows a static pod.
	probePatience = time.Minute
	swapPatience  = 4 * time.Minute
)

// prober asks only the machine itself, sends no secret, and reads only the status.
var prober = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
	DisableKeepAlives: true,
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // some of the servers sign their own certificates
}}

func askHealth(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := prober.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return nil
}

// awaitSteady waits until check has passed for steadyFor on end. check may call the wait off.
func awaitSteady(ctx context.Context, patience time.Duration, check func() (hopeless bool, err error)) error {
	deadline := time.Now().Add(patience)
	for since := time.Now(); ; {
		hopeless, err := check()
		switch {
		case err == nil && time.Since(since) >= steadyFor:
			return nil
		case err != nil && hopeless:
			return err
		case err != nil && time.Now().After(deadline):
			return fmt.Errorf("it is not healthy after %s: %w", patience, err)
		case err != nil:
			since = time.Now()
		}
		if err := sleep(ctx, steadyFor/12); err != nil {
			return err
		}
	}
}

func awaitHealth(ctx context.Context, patience time.Duration, url string) error {
	return awaitSteady(ctx, patience, func() (bool, error) { return false, askHealth(ctx, url) })
}

type probe struct{ job }

func (probe) satisfied(context.Context) bool { return false }

func (p probe) apply(ctx context.Context, _ string) error {
	if err := awaitHealth(ctx, probePatience, p.step.Probe.URL); err != nil {
		return fmt.Errorf("%w%s", err, journal(ctx, p.step.Probe.Unit))
	}
	return nil
}
