package host

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/spec"
)

// RenderCCM returns the objects of the cloud controller manager as YAML. It needs
// no network, credentials or age key, so secrets and the values that only the cloud
// knows are placeholders. It is an error if the cluster has no CCM.
func (c *Cluster) RenderCCM(ctx context.Context) ([]byte, error) {
	text, err := c.renderCCM(ctx)
	return text, c.safe(err)
}

func (c *Cluster) renderCCM(ctx context.Context) ([]byte, error) {
	if manifest := c.module.Manifest(); !slices.Contains(manifest.Interfaces, abi.InterfaceCCM) {
		return nil, fmt.Errorf("the %s provider has no cloud controller manager, so there is nothing to render", manifest.Name)
	} else if c.spec.CCM == "" {
		return nil, spec.Problems{c.spec.Problem("ccm.enabled", "the cloud controller manager is switched off, so there is nothing to render", "remove this key to have one")}
	}
	s, err := c.stored(ctx, true)
	if err != nil {
		return nil, err
	} else if s == nil {
		s = c.blank(abi.Unknown)
	}
	if err := c.adoptWithoutSecrets(s); err != nil {
		return nil, err
	}
	plugin, hangUp, err := c.connect(s.Cluster, nil, nil)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	config, err := c.ccmConfig(ctx, plugin, s, nil)
	if err != nil {
		return nil, err
	}
	objects, err := ccm.Wrap(config, nil)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, group := range []struct {
		place   string
		objects []kube.Object
	}{{"the cluster", objects.Cluster}, {"the management cluster", objects.Management}} {
		for _, object := range group.objects {
			text, err := yaml.JSONToYAML(printableJSON(object.JSON))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&out, "---\n# In %s.\n%s", group.place, text)
		}
	}
	return out.Bytes(), nil
}
