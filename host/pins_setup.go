package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// adoptSetup brings the settings that change in place into a state that has the
// file's version already, and refuses a version that the cluster cannot go to.
func (c *Cluster) adoptSetup(s *state.State) error {
	secrets, problems := provision.Adopt(s, c.spec)
	c.secrets.Add(secrets...)
	// The backup of an attempt that came to nothing may be old by now.
	s.Setup.BackedUp = false
	if err := c.checkVersion(s); err != nil || len(problems) == 0 {
		return err
	}
	return missingSecrets{problems}
}

// missingSecrets says that the state has the file's wishes, but for secrets that the environment lacks.
type missingSecrets struct{ spec.Problems }

func (e missingSecrets) Unwrap() error { return e.Problems }

// adoptWithoutSecrets is [Cluster.adopt] for a state that is never saved, and whose secrets are not used.
func (c *Cluster) adoptWithoutSecrets(s *state.State) error {
	if err := c.adopt(s); !errors.As(err, new(missingSecrets)) {
		return err
	}
	return nil
}

func (c *Cluster) checkVersion(s *state.State) error {
	if !s.Initialised {
		return nil
	}
	want := s.Cluster.Kubernetes
	lowest, highest := provision.Versions(s)
	cause, mend := refuseVersion(lowest, highest, want)
	if cause == "" && s.Rotation != nil && want != highest {
		cause, mend = "an upgrade cannot begin while the certificate authorities are being rotated", "finish that first, with `slipway certs rotate-ca`"
	}
	if cause == "" && want != lowest && c.spec.Assets.Bundle != "" {
		source, err := assets.Open(assets.Options{Bundle: c.spec.Assets.Bundle})
		if err != nil {
			return err
		}
		if held := source.Releases(); !slices.Contains(held, want) {
			cause, mend = fmt.Sprintf("the bundle %s has no Kubernetes %s, only %s", c.spec.Assets.Bundle, want, cmp.Or(strings.Join(held, " and "), "other files")), "choose a version that it has, or "+assets.MendMissing
		}
	}
	if cause == "" {
		return nil
	}
	return spec.Problems{c.spec.Problem("kubernetes", cause, mend)}
}

// refuseVersion says why a cluster that runs versions from lowest to highest cannot go to want, if so.
func refuseVersion(lowest, highest, want string) (cause, mend string) {
	runs := "runs " + highest
	if lowest != highest {
		runs = fmt.Sprintf("is on its way from %s to %s", lowest, highest)
	}
	from, to := version.MustParseGeneric(lowest), version.MustParseGeneric(want)
	switch {
	case to.LessThan(version.MustParseGeneric(highest)):
		return fmt.Sprintf("the cluster %s, and Kubernetes cannot go down to %s", runs, want),
			fmt.Sprintf("set it to %q or later", highest)
	case to.Minor() <= from.Minor()+1:
		return "", ""
	case version.MustParseGeneric(highest).Minor() > from.Minor():
		mend = fmt.Sprintf("finish that first: set it to %q and apply", highest)
	default:
		mend = fmt.Sprintf("apply a release of 1.%d first", from.Minor()+1)
	}
	return fmt.Sprintf("the cluster %s, and %s skips a minor version, which Kubernetes does not allow", runs, want), mend
}
