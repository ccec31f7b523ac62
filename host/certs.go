package host

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// DefaultExpiryMargin is the default of [CertificateOptions.Within].
const DefaultExpiryMargin = 30 * 24 * time.Hour

const (
	// machinesAtOnce stays below the ten logins that sshd, on a bastion, lets wait.
	machinesAtOnce = 8
	readPatience   = 30 * time.Second
)

// CertificateOptions are optional settings for [Cluster.Certificates].
type CertificateOptions struct {
	// Within is how near its expiry a certificate has a problem.
	Within time.Duration
}

// Certificate is a CA, a hosted CCM's certificate, or one on a machine.
type Certificate struct {
	// Machine is empty for those in the state.
	Machine string `json:"machine,omitempty"`
	// Name is its path, if it is on a machine.
	Name string `json:"name"`
	// Expires is zero if it could not be read.
	Expires time.Time `json:"expires,omitzero"`
	// Problem is empty if it has none, and Mend says what to do about one.
	Problem string `json:"problem,omitempty"`
	Mend    string `json:"mend,omitempty"`
}

const (
	mendRenew  = "run `slipway certs renew`"
	mendRotate = "run `slipway certs rotate-ca`"
)

// Certificates reads every certificate of the cluster, over SSH. It needs no API server,
// takes no lock, and changes nothing. A machine that does not answer has one entry, with
// a problem.
func (c *Cluster) Certificates(ctx context.Context, options CertificateOptions) ([]Certificate, error) {
	s, err := c.unsealed(ctx)
	if err != nil {
		return nil, err
	}
	if err := needsControlPlane(s); err != nil {
		return nil, err
	}
	if o, err := c.look(ctx, ChangeOptions{}); err != nil {
		c.notice("Using the machines' addresses on record, since the cloud could not be read: %v.", c.safe(err))
	} else {
		s = o.state
		o.nodes.LocateWorkers(ctx)
		o.end()
	}
	if s.Rotation != nil {
		c.notice("%s", unfinishedRotation(s))
	}
	tunnels := c.tunnelsOf(s)
	defer tunnels.Close()
	within, now := cmp.Or(options.Within, DefaultExpiryMargin), time.Now()
	all := keptCertificates(s, now, within)
	for _, found := range c.readCertificates(ctx, s, tunnels, joinedNodes(s)) {
		all = append(all, found.judge(s.Secrets.PKI, now, within)...)
	}
	return all, ctx.Err()
}

// certificateWarnings is quick. It leaves out the workers, whose kubelets renew their own.
func (c *Cluster) certificateWarnings(ctx context.Context, s *state.State, tunnels *provision.Tunnels) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, apiPatience)
	defer cancel()
	if s.Rotation != nil {
		warnings = append(warnings, unfinishedRotation(s))
	}
	now := time.Now()
	for _, kept := range keptCertificates(s, now, DefaultExpiryMargin) {
		if kept.Problem != "" {
			warnings = append(warnings, fmt.Sprintf("The certificate of the %s %s; %s.", kept.Name, kept.Problem, kept.Mend))
		}
	}
	controlPlanes := slices.DeleteFunc(joinedNodes(s), func(m *state.Machine) bool { return m.Role != abi.RoleControlPlane })
	for _, found := range c.readCertificates(ctx, s, tunnels, controlPlanes) {
		switch faulty := found.faulty(s.Secrets.PKI, now); {
		case found.err != nil:
			warnings = append(warnings, fmt.Sprintf("The certificates on %s could not be read; `slipway certs check` says why.", found.machine.Name))
		case len(faulty) > 0:
			first, more := faulty[0], ""
			if len(faulty) > 1 {
				more = fmt.Sprintf(", and `slipway certs check` lists %d more", len(faulty)-1)
			}
			warnings = append(warnings, fmt.Sprintf("The certificate %s on %s %s%s; %s.", first.Name, first.Machine, first.Problem, more, first.Mend))
		}
	}
	return warnings
}

func unfinishedRotation(s *state.State) string {
	return fmt.Sprintf("A rotation of the CAs is unfinished, in its phase %q; `slipway certs rotate-ca` goes on with it.", s.Rotation.Phase)
}

func needsControlPlane(s *state.State) error {
	if !s.Initialised {
		return errors.New("the control plane has not been started yet; finish the cluster with `slipway apply`")
	}
	return nil
}

// joinedNodes returns the machines on which kubeadm has finished.
func joinedNodes(s *state.State) []*state.Machine {
	return slices.DeleteFunc(slices.Clone(s.Roster.Machines), func(m *state.Machine) bool { return m.Role == abi.RoleBastion || !m.HasJoined() })
}

func hasHostedCCM(s *state.State) bool {
	return s.Components[ccmName].Facts["placement"] == string(abi.PlacementHosted)
}

// keptCertificates are those in the state.
func keptCertificates(s *state.State, now time.Time, within time.Duration) (all []Certificate) {
	add := func(name string, key pki.Key, mend string) {
		parsed, _ := pki.Parse(key.Public) // nil is reported as damaged
		all = append(all, judgeExpiry(Certificate{Name: name}, parsed, now, within, mend))
	}
	addSet := func(name string, set pki.Keyset) {
		for _, key := range set.Keys {
			add(name+" CA "+key.ID, key, mendRotate)
		}
	}
	addSet("Kubernetes", s.Secrets.PKI.Kubernetes)
	addSet("etcd", s.Secrets.PKI.Etcd)
	addSet("front-proxy", s.Secrets.PKI.FrontProxy)
	if hasHostedCCM(s) {
		add("hosted CCM", s.Secrets.CCM, mendRenew)
	}
	return all
}

func judgeExpiry(entry Certificate, parsed *x509.Certificate, now time.Time, within time.Duration, mend string) Certificate {
	if parsed == nil {
		entry.Problem, entry.Mend = "is missing or damaged", mend
		return entry
	}
	entry.Expires = parsed.NotAfter
	switch left := entry.Expires.Sub(now); {
	case left < 0:
		entry.Problem, entry.Mend = "has expired", mend
	case left < min(within, 48*time.Hour):
		entry.Problem, entry.Mend = "expires within two days", mend
	case left < within:
		entry.Problem, entry.Mend = fmt.Sprintf("expires in %d days", left/(24*time.Hour)), mend
	}
	return entry
}

// machineCertificates is what one machine has, by path, or why that is not known.
type machineCertificates struct {
	machine *state.Machine
	found   map[string]*x509.Certificate
	err     error
}

// readCertificates returns an entry for each machine, in order.
func (c *Cluster) readCertificates(ctx context.Context, s *state.State, tunnels *provision.Tunnels, machines []*state.Machine) []machineCertificates {
	all := make([]machineCertificates, len(machines))
	var group fork.Group
	group.SetLimit(machinesAtOnce)
	for i, m := range machines {
		switch all[i].machine = m; {
		case m.Gone:
			all[i].err = errors.New("its server is gone")
			continue
		case m.SSH.Address == "":
			all[i].err = errors.New("its address is not known")
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, readPatience)
			defer cancel()
			conn, err := node.Dial(ctx, tunnels.Login(m, m.SSH, s.Secrets.SSH))
			if err == nil {
				defer conn.Close()
				all[i].found, err = conn.Certificates(ctx, leafPaths(m.Role, s.Secrets.PKI))
			}
			all[i].err = c.safe(err)
			return nil
		})
	}
	_ = group.Wait() // each has its own error
	return all
}

func leafPaths(role abi.Role, keys *pki.PKI) (paths []string) {
	for _, leaf := range recipe.Leaves(role, keys) {
		paths = append(paths, leaf.Path)
	}
	return paths
}

func (m machineCertificates) judge(keys *pki.PKI, now time.Time, within time.Duration) (all []Certificate) {
	if m.err != nil {
		return []Certificate{{
			Machine: m.machine.Name, Name: "all", Problem: "cannot be read: " + printable(m.err.Error()),
			Mend: "see in `slipway plan` whether a machine has stopped or is gone",
		}}
	}
	for _, leaf := range recipe.Leaves(m.machine.Role, keys) {
		parsed, exists := m.found[leaf.Path]
		if leaf.Optional && !exists {
			continue
		}
		near := within
		if parsed != nil && leaf.Path == recipe.KubeletCertificate {
			// A kubelet that is well has renewed it before the last tenth of its life.
			near = min(near, parsed.NotAfter.Sub(parsed.NotBefore)/10)
		}
		entry := judgeExpiry(Certificate{Machine: m.machine.Name, Name: leaf.Path}, parsed, now, near, mendRenew)
		if parsed != nil && !leaf.Issuer.Signed(parsed) {
			entry.Problem, entry.Mend = "is not signed by the cluster's CA", mendRenew
		}
		all = append(all, entry)
	}
	return all
}

// faulty returns those that have a problem, the first to expire first.
func (m machineCertificates) faulty(keys *pki.PKI, now time.Time) []Certificate {
	faulty := slices.DeleteFunc(m.judge(keys, now, DefaultExpiryMargin), func(c Certificate) bool { return c.Problem == "" })
	slices.SortStableFunc(faulty, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) })
	return faulty
}
