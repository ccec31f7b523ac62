package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/fleet"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/fleet/install"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/tenant/opening"
)

// tenant returns what the controller would give a Cluster, but for its spec, Secret and state. The caller closes its Plugins.
func (d *desk) tenant(ctx context.Context, settings api.Settings) (*tenant.Tenant, error) {
	if settings.PluginLock != "" {
		grants, err := install.Grants(ctx, d.kube, settings.Namespace)
		if err != nil {
			return nil, err
		}
		dir, err := os.MkdirTemp("", "slipway-grants-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		settings.PluginLock = filepath.Join(dir, "slipway.lock")
		if err := os.WriteFile(settings.PluginLock, []byte(grants), 0o600); err != nil {
			return nil, err
		}
	}
	policy, err := fleet.Policy(settings)
	if err != nil {
		return nil, fmt.Errorf("the controller's settings: %w", err)
	}
	return &tenant.Tenant{Name: "spec", Policy: policy, Plugins: &tenant.Plugins{}, Management: d.Config, Namespace: d.Namespace, AgentImage: settings.AgentImage}, nil
}

// rehearse does on this computer what the controller's first pass will, with nothing but what that will have.
// It fills the luggage, puts its keys in the place of the spec's paths, and fails unless the plan is empty.
func (a *adoption) rehearse(ctx context.Context) error {
	t, err := a.tenant(ctx, a.settings)
	if err != nil {
		return err
	}
	defer t.Plugins.Close()
	if t.Key = a.Stores.Keys.Text; t.Key == "" {
		key, err := os.ReadFile(a.Stores.Keys.File)
		if err != nil {
			return err
		}
		t.Key = string(key)
	}
	t.Store, t.Secret, t.Lend = a.from, a.luggage.given, a.luggage.lend
	if bundle := a.dropLocalKeys(); a.settings.Bundle != "" && bundle != "" {
		if t.Bundle, err = spec.ProviderPath(a.dir(), bundle); err != nil {
			return err
		}
	}
	a.luggage.takeVariables(a.object.File)
	for {
		if t.TOML, err = a.object.TOML(); err != nil {
			return err
		}
		plan, err := a.plan(ctx, t)
		switch problems := host.ProblemsOf(err); {
		case a.luggage.mend(a.object.File, problems):
		case problems != nil:
			return a.refused(problems)
		case err != nil:
			return fmt.Errorf("the controller could not run this cluster, so nothing was moved: %w\n"+
				"It gets only variables, and the files that they or the cluster file name: export what is missing, or name a Secret with --secret", err)
		default:
			return cmp.Or(a.luggage.checkLogins(), unchanged(plan))
		}
	}
}

func (a *adoption) plan(ctx context.Context, t *tenant.Tenant) (*host.Plan, error) {
	cluster, err := opening.Open(ctx, t, host.Options{OnEvent: func(event host.Event) {
		if event.Kind == host.EventNotice {
			a.Notice(event.Message)
		}
	}})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if a.object.File["backups"] != nil {
		if _, err := cluster.ListBackups(ctx, host.ListBackupsOptions{Unopened: true}); err != nil {
			return nil, err
		}
	}
	return cluster.Plan(ctx, host.PlanOptions{Until: host.Phase(a.object.Fleet.Until)})
}

// dropLocalKeys takes out of the spec what the controller has its own of. It returns the user's bundle, if any.
func (a *adoption) dropLocalKeys() (bundle string) {
	file := a.object.File
	bundle, _ = table(file, "assets")["bundle"].(string)
	if given := os.Getenv("SLIPWAY_BUNDLE"); given != "" {
		bundle, _ = filepath.Abs(given) // as in [desk.dir]
	}
	dropLocal(file)
	// It then follows the controller's image through upgrades.
	if hosted := table(file, "ccm", "hosted"); hosted["agent_image"] == a.settings.AgentImage {
		delete(hosted, "agent_image")
	}
	return bundle
}

// dropLocal removes the keys that say where things are on one computer.
func dropLocal(file map[string]any) {
	delete(file, "state")
	delete(table(file, "ccm", "hosted"), "kubeconfig")
	if delete(table(file, "assets"), "bundle"); len(table(file, "assets")) == 0 {
		delete(file, "assets")
	}
}

// refused leaves out the lines, which are those of the spec and not of the file.
func (a *adoption) refused(problems []host.Problem) error {
	text := "the controller would refuse " + a.Path + ", so nothing was moved:"
	for _, p := range problems {
		text += "\n  " + strings.TrimSuffix(cmp.Or(p.Key, "the file")+": "+p.Message+"; "+p.Mend, "; ")
	}
	return errors.New(text)
}

func unchanged(plan *host.Plan) error {
	if len(plan.Changes) == 0 {
		return nil
	}
	const most = 10
	text := "the controller's first pass would change the cluster, so nothing was moved:"
	for _, change := range plan.Changes[:min(most, len(plan.Changes))] {
		text += fmt.Sprintf("\n  %s %s %s", change.Action, change.Kind, change.Name)
		if change.Action == host.ActionUpdate {
			for _, field := range change.Fields {
				text += " (" + field.Name + ")"
			}
		}
	}
	if len(plan.Changes) > most {
		text += fmt.Sprintf("\n  and %d more", len(plan.Changes)-most)
	}
	return errors.New(text + "\nRun `slipway apply` first or, if you apply with --until, give the same here")
}

// checkHostedCCM makes sure that the controller will find a hosted CCM where it is.
func (a *adoption) checkHostedCCM(ctx context.Context, s *state.State) error {
	for _, component := range s.Components {
		for _, object := range component.Objects {
			if object.Home == (state.Home{}) {
				continue
			}
			found, err := a.kube.Metadata(ctx, object.Ref)
			if err != nil {
				return err
			} else if object.Namespace != a.Namespace || found == nil || found.Annotations[ccm.OwnerKey] != s.Cluster.ID {
				return fmt.Errorf("the hosted CCM has %s in %s, and the controller runs one only in the Cluster's own namespace; "+
					"set ccm.hosted.namespace to %q and ccm.hosted.kubeconfig to that of %s, and apply first", object.Ref, object.Home.Server, a.Namespace, a.Config.Host)
			}
		}
	}
	return nil
}
