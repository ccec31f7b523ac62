package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	controller "github.com/slipway/slipway/host/internal/fleet"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/fleet/install"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/oci"
)

// DefaultMemory is the default of [Installation.Memory].
const DefaultMemory = "2Gi"

// Installation describes the controller's Deployment.
type Installation struct {
	// Image comes from [BuildImage].
	Image string
	// Settings are passed on. Their PluginLock is a file here, which is copied, and their AgentImage
	// defaults to Image. In place of their Bundle, set BundleClaim.
	Settings Settings
	// Memory is each pod's limit, as Kubernetes writes one.
	Memory string
	// PullSecret and BundleClaim name a Secret and a PersistentVolumeClaim in the controller's namespace.
	PullSecret, BundleClaim string
}

// YAML returns the objects that [Installation.Apply] applies. It needs no cluster.
func (i Installation) YAML() ([]byte, error) {
	config, err := i.config()
	if err != nil {
		return nil, err
	}
	return config.YAML()
}

// Apply installs or upgrades the controller, and then waits that long for its pods, unless that is 0.
func (i Installation) Apply(ctx context.Context, target Target, wait time.Duration) error {
	config, err := i.config()
	if err != nil {
		return err
	}
	way, _, _, err := target.reach()
	if err != nil {
		return err
	}
	client, err := kube.Shared(way)
	if err != nil {
		return err
	}
	plan, err := config.Plan(ctx, client)
	if err == nil {
		err = target.confirm(way.Host, plan.Steps)
	}
	if err == nil {
		err = plan.Apply(ctx, client)
	}
	if err != nil || wait == 0 {
		return err
	}
	return safe(config.Await(ctx, client, wait, func(news string) { target.notice("Waiting for the controller: " + news) }))
}

// config finds now what would otherwise show only in a pod that fails.
func (i Installation) config() (c install.Config, err error) {
	c = install.Config{Settings: api.Settings(i.Settings), Image: i.Image, PullSecret: i.PullSecret, BundleClaim: i.BundleClaim}
	c.Settings.Namespace, c.Settings.AgentImage = cmp.Or(c.Settings.Namespace, api.DefaultNamespace), cmp.Or(c.Settings.AgentImage, i.Image)
	if i.Image == "" {
		return c, errors.New("--image is missing; give what `slipway fleet image` printed")
	} else if c.Settings.Bundle != "" {
		return c, errors.New("a pod cannot read a bundle on this computer; put it on a volume, and name its claim")
	}
	for _, image := range []string{i.Image, c.Settings.AgentImage} {
		if _, err := oci.ParseImage(image); err != nil {
			return c, err
		}
	}
	for _, name := range []string{i.PullSecret, i.BundleClaim} {
		if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return c, fmt.Errorf("%q is not an object's name; name one in the namespace %s", name, c.Settings.Namespace)
		}
	}
	if c.Memory, err = resource.ParseQuantity(cmp.Or(i.Memory, DefaultMemory)); err != nil || c.Memory.Value() < 256<<20 {
		return c, fmt.Errorf("--memory cannot be %q; give at least 256Mi, such as 2Gi", i.Memory)
	}
	if err := controller.Check(c.Settings); err != nil || c.Settings.PluginLock == "" {
		return c, err
	}
	grants, err := os.ReadFile(c.Settings.PluginLock)
	c.Grants = string(grants)
	return c, err
}
