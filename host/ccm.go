package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	ccmName = ccm.Component
	// An apply renews a hosted CCM's certificate unasked, and does that early: after
	// any apply, eight months are left.
	ccmCertificateLife = 365 * 24 * time.Hour
	ccmRenewAfter      = ccmCertificateLife / 3
)

var errUnknown = errors.New("the plugin left one of its values unknown")

// ccmConfig asks the plugin for its CCM, and adds what the file and the state say.
// It pins the default images in s.
func (c *Cluster) ccmConfig(ctx context.Context, plugin *sandbox.Plugin, s *state.State, resources []abi.Resource) (ccm.Config, error) {
	response, err := plugin.CCM(ctx, abi.CCMRequest{Cluster: s.Cluster, Resources: resources})
	if err != nil {
		return ccm.Config{}, err
	}
	options := c.spec.CCMOptions
	config := ccm.Config{CCMResponse: response, Cluster: s.Cluster.Name, ClusterID: s.Cluster.ID}
	if config.Image = options.Image; config.Image == "" {
		// A CCM goes with a minor version of Kubernetes.
		minor := s.Cluster.Kubernetes[:strings.LastIndex(s.Cluster.Kubernetes, ".")]
		key := ccmName + "/" + minor
		// A tenant can write a state, and must not pick by it what runs in the controller's cluster.
		if c.tenant != nil && options.Hosted != nil && !sameRepository(s.Pins.Versions[key], response.Image) {
			delete(s.Pins.Versions, key)
		}
		config.Image = pin(s, key, response.Image)
		// The registry is for the cluster's own nodes.
		if path, ok := strings.CutPrefix(config.Image, "registry.k8s.io/"); ok && s.ImageRegistry != "" && options.Hosted == nil {
			config.Image = s.ImageRegistry + "/" + path
		}
	}
	if options.Hosted != nil {
		config.Hosted, config.Server = new(*options.Hosted), hostedServer(s)
		if vpn := options.Hosted.VPN; vpn != nil && vpn.Image == "" {
			config.Hosted.VPN = new(*vpn)
			config.Hosted.VPN.Image = pin(s, ccmName+"/vpn", ccm.DefaultVPNImage)
		}
	} else {
		surround(&config, s, c.spec.Pools[0].Name)
	}
	return config, config.Check()
}

func sameRepository(a, b string) bool {
	x, err1 := oci.ParseImage(a)
	y, err2 := oci.ParseImage(b)
	return a == b || err1 == nil && err2 == nil && x.Repository == y.Repository
}

// surround gives a CCM that runs on the control planes their proxy and their CAs.
func surround(config *ccm.Config, s *state.State, controlPlanePool string) {
	env, files := map[string]abi.Text{}, map[string]abi.Text{}
	for _, variable := range (recipe.Node{Cluster: s.Cluster, Proxy: s.Setup.Proxy, Peers: provision.Peers(s), Endpoint: s.Endpoint}).Environment() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = abi.Text{{Literal: value}}
	}
	if cas := s.Setup.Nodes[controlPlanePool].TrustedCAs; len(cas) > 0 {
		// Go reads every file in these folders, and the image's own bundle as well.
		env["SSL_CERT_DIR"] = abi.Text{{Literal: abi.CCMConfigDir + ":/etc/ssl/certs"}}
		files["trusted-cas.pem"] = abi.Text{{Literal: strings.Join(cas, "")}}
	}
	maps.Copy(env, config.Env)
	maps.Copy(files, config.Files)
	config.Env, config.Files = env, files
}

func hostedServer(s *state.State) string {
	if s.Endpoint.External == "" {
		return "https://" + abi.Unknown
	}
	return "https://" + s.Endpoint.External
}

func (c *Cluster) planCCM(ctx context.Context, to *component, d *draft, resources []abi.Resource) error {
	planned, err := c.ccmConfig(ctx, d.plugin, d.state, resources)
	if err != nil {
		return err
	}
	credentials, err := planned.Find(func(ref abi.SecretRef) (string, error) { return d.plugin.Secret(ctx, ref) })
	if err != nil {
		return fmt.Errorf("the cloud controller manager needs a credential: %w", err)
	}
	record := state.Component{Credential: credentials.Fingerprint}
	var home state.Home
	if planned.Hosted != nil {
		if home, err = c.findHome(lastHome(to.was)); err != nil {
			return spec.Problems{c.spec.Problem("ccm.hosted.kubeconfig", err.Error(), "name the management cluster's kubeconfig in this key")}
		}
		if record.RenewAt = to.was.RenewAt; !time.Now().Before(record.RenewAt) {
			record.RenewAt = time.Now().Add(ccmRenewAfter).UTC().Truncate(time.Second)
		}
	}
	to.reason = ccmReason(planned)
	to.reveal = func(kept *state.Secrets) (rendering, error) {
		return renderCCM(planned, record, home, &ccm.Secrets{Credentials: credentials, CA: kept.PKI.Kubernetes.Trusted(), Certificate: kept.CCM})
	}
	to.finish = func(ctx context.Context, writer *state.Writer, resources []abi.Resource) (rendering, error) {
		// The plan has pinned all that there is to pin, so this copy is only read.
		var s state.State
		writer.View(func(now *state.State) {
			s = state.State{Cluster: now.Cluster, Endpoint: now.Endpoint, ImageRegistry: now.ImageRegistry, Pins: state.Pins{Versions: now.Pins.Versions}}
			s.Setup, s.Roster = now.Setup, roster.Copy(now).Roster
		})
		config, err := c.ccmConfig(ctx, d.plugin, &s, resources)
		if err != nil {
			return rendering{}, err
		}
		secrets := &ccm.Secrets{Credentials: credentials}
		if config.Hosted != nil {
			if secrets.CA, secrets.Certificate, err = ccmCertificate(writer, !record.RenewAt.Equal(to.was.RenewAt)); err != nil {
				return rendering{}, err
			}
		}
		return renderCCM(config, record, home, secrets)
	}
	to.planned, err = renderCCM(planned, record, home, nil)
	return err
}

// findHome returns the management cluster. A tenant's is the controller's own, by whatever address the state knows it.
func (c *Cluster) findHome(last state.Home) (state.Home, error) {
	if c.tenant == nil {
		return kube.FindHome(c.spec.CCMOptions.Hosted.Kubeconfig, last)
	} else if c.tenant.Management == nil {
		return state.Home{}, errors.New("this controller hosts no CCM")
	}
	return cmp.Or(last, state.Home{Server: c.tenant.Management.Host}), nil
}

// lastHome is the management cluster that the last apply chose, if any.
func lastHome(component state.Component) state.Home {
	for _, object := range slices.Backward(component.Objects) {
		if object.Home != (state.Home{}) && object.Digest != "" {
			return object.Home
		}
	}
	return state.Home{}
}

func ccmReason(config ccm.Config) string {
	var given []string
	for _, ref := range config.Needs() {
		given = append(given, fmt.Sprintf("the %s of the credential %q", ref.Part, ref.Credential))
	}
	if len(given) == 0 {
		return "it is the cloud controller manager"
	}
	return fmt.Sprintf("the image %s is given %s", config.Image, strings.Join(given, " and "))
}

// ccmCertificate keeps the certificate in the state, since a new one restarts the CCM.
func ccmCertificate(writer *state.Writer, renew bool) (ca string, certificate pki.Key, err error) {
	var keys pki.Keyset
	writer.View(func(s *state.State) { keys, certificate = s.Secrets.PKI.Kubernetes, s.Secrets.CCM })
	if renew || certificate == (pki.Key{}) {
		if certificate, err = keys.Issue(ccm.Identity, time.Now(), ccmCertificateLife); err == nil {
			err = writer.Update(func(s *state.State) { s.Secrets.CCM = certificate })
		}
	}
	return keys.Trusted(), certificate, err
}

// renderCCM is for a plan if secrets is nil.
func renderCCM(config ccm.Config, record state.Component, home state.Home, secrets *ccm.Secrets) (rendering, error) {
	shown, err := ccm.Wrap(config, nil)
	if err != nil {
		return rendering{}, err
	}
	sent := shown
	if secrets != nil {
		for _, object := range slices.Concat(shown.Cluster, shown.Management) {
			if bytes.Contains(object.JSON, []byte(abi.Unknown)) {
				return rendering{}, fmt.Errorf("%s: %w; if [lifecycle] ignores a resource that is missing, let Slipway make it", object.Ref, errUnknown)
			}
		}
		if sent, err = ccm.Wrap(config, secrets); err != nil {
			return rendering{}, err
		}
	}
	r := rendering{Component: record, podsHome: home, pods: kube.Pods{Namespace: config.Namespace(), App: config.Name, Container: ccm.Container}}
	r.Facts = map[string]string{"image": config.Image, "placement": string(abi.PlacementCluster)}
	if config.Hosted != nil {
		r.Facts["placement"], r.Facts[ccm.HomeFact], r.Facts[ccm.AgentImageFact] = string(abi.PlacementHosted), home.Server, config.Hosted.AgentImage
	}
	// If the management cluster refuses it, a CCM that is being moved keeps its rights.
	r.add(home, shown.Management, sent.Management)
	r.add(state.Home{}, shown.Cluster, sent.Cluster)
	return r, nil
}
