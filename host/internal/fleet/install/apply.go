package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/host/internal/kube"
)

// Plan is what it takes to bring a cluster in line with a [Config].
type Plan struct {
	// Steps say it in words. There are none if all is as it should be.
	Steps   []string
	objects []kube.Object
}

// Plan changes nothing.
func (c Config) Plan(ctx context.Context, client *kube.Client) (*Plan, error) {
	switch other, err := Namespace(ctx, client); {
	case errors.Is(err, ErrNone):
	case err != nil:
		return nil, err
	case other != c.Settings.Namespace:
		return nil, fmt.Errorf("the controller is installed in the namespace %s, which has the clusters' keys, and two would work against each other; pass --namespace %[1]s", other)
	}
	objects, err := c.objects()
	if err != nil {
		return nil, err
	}
	plan := &Plan{}
	for _, object := range objects {
		steps, err := c.stepsFor(ctx, client, object)
		if err != nil {
			return nil, advise(err)
		} else if len(steps) > 0 {
			plan.Steps, plan.objects = append(plan.Steps, steps...), append(plan.objects, object)
		}
	}
	return plan, nil
}

func (c Config) stepsFor(ctx context.Context, client *kube.Client, object kube.Object) ([]string, error) {
	found, err := client.Metadata(ctx, object.Ref)
	if err != nil {
		return nil, err
	}
	verb := "create "
	if found != nil {
		if found.DeletionTimestamp != nil {
			return nil, fmt.Errorf("%s is being deleted; wait until it is gone", object.Ref)
		}
		// Our standard of pod security could shut out what else runs in a namespace that we did not make.
		if object.Kind == "Namespace" && found.Labels[appLabel] != name {
			return nil, nil
		}
		if differs, err := client.Differs(ctx, object); err != nil || !differs {
			return nil, err
		}
		verb = "update "
	}
	steps := []string{verb + object.String()}
	if object.Ref != deploymentIn(c.Settings.Namespace) {
		return steps, nil
	}
	live, err := liveContainer(ctx, client, c.Settings.Namespace)
	had, wanted := facts(live), facts(new(c.container()))
	for _, side := range []struct {
		sign       string
		own, other []string
	}{{"-", had, wanted}, {"+", wanted, had}} {
		for _, fact := range side.own {
			if !slices.Contains(side.other, fact) {
				steps = append(steps, fmt.Sprintf("  %s %s", side.sign, fact))
			}
		}
	}
	return steps, err
}

// facts are what an administrator chose, so that an upgrade shows a setting that it would drop.
func facts(container *corev1.Container) (all []string) {
	if container == nil {
		return nil
	}
	all = []string{"--image=" + container.Image, "--memory=" + container.Resources.Limits.Memory().String()}
	return append(all, container.Args[min(2, len(container.Args)):]...)
}

// Apply carries the plan out.
func (p *Plan) Apply(ctx context.Context, client *kube.Client) error {
	for _, object := range p.objects {
		if _, err := client.Apply(ctx, object); err != nil {
			return advise(err)
		}
	}
	return nil
}

func advise(err error) error {
	if kube.Denied(err) {
		return fmt.Errorf("%w; use an administrator's context, or give one the output of -o yaml", err)
	}
	return err
}

// Await returns once all the controller's pods are new and available. note is told each new reason why they are not.
func (c Config) Await(ctx context.Context, client *kube.Client, patience time.Duration, note func(string)) error {
	pods := kube.Pods{Client: client, Namespace: c.Settings.Namespace, App: name, Container: containerName}
	var last string
	for deadline := time.Now().Add(patience); ; {
		err := client.RolledOut(ctx, deploymentIn(pods.Namespace))
		if err == nil {
			return nil
		}
		news := pods.Explain(ctx)
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %w:\n%s\nAll is applied, and any older pods go on working. Mend the cause, and run this again", patience, err, news)
		}
		if news != last {
			last = news
			note(news)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}
