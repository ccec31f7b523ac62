package host

import (
	"context"
	"slices"

	"github.com/slipway/slipway/host/internal/registry"
)

// InstallPluginOptions are optional settings for [InstallPlugin].
type InstallPluginOptions struct {
	Options
	// Upgrade takes what the provider's tag names now, in place of what the lock has.
	Upgrade bool
	// Confirm is called if the user has something to agree to: a first grant, more permissions, another
	// signer or another HTTPS URL. An error leaves the lock as it was. If it is nil, everything is granted.
	Confirm func(*PluginInstallation) error
}

// PluginInstallation is what [InstallPlugin] does.
type PluginInstallation struct {
	PluginInfo
	// Previous is the version that the same plugin was last granted its permissions in, if any,
	// and PreviousSigner is that version's Signer.
	Previous       string `json:"previous,omitempty"`
	PreviousSigner string `json:"previous_signer,omitempty"`
	// Changed says that the lock is written.
	Changed bool `json:"changed"`
}

// InstallPlugin fetches and verifies the plugin of a cluster file, and records it with its permissions in
// slipway.lock, beside that file. A built-in plugin needs none of that.
func InstallPlugin(ctx context.Context, path string, options InstallPluginOptions) (_ *PluginInstallation, err error) {
	f, err := findInFile(path, options.Options)
	defer func() { err = f.safe(err) }()
	if err != nil {
		return nil, err
	}
	pin := f.pin()
	if options.Upgrade {
		pin = registry.Pin{}
	}
	module, err := f.load(ctx, pin)
	if err != nil {
		return nil, err
	}
	defer module.close()

	earlier := f.granted(module)
	info, err := f.describe(module, earlier)
	if err != nil {
		return nil, err
	}
	done := &PluginInstallation{PluginInfo: *info}
	entry := module.entry()
	entry.Granted = registry.Wanted(done.Manifest)
	if earlier != nil {
		done.Previous, done.PreviousSigner = f.locked.Version, f.locked.Signer
	}
	if done.Changed = !done.BuiltIn && digestOf(entry) != digestOf(f.locked); !done.Changed {
		return done, nil
	}
	grew := slices.ContainsFunc(done.Permissions, func(p Permission) bool { return p.New })
	resigned := done.PreviousSigner != "" && done.PreviousSigner != done.Signer
	// Many authors may share one web server.
	elsewhere := f.ref.Kind == registry.HTTPS && f.locked.Source != entry.Source
	if options.Confirm != nil && (earlier == nil || grew || resigned || elsewhere) {
		if err := options.Confirm(done); err != nil {
			return nil, err
		}
	}
	return done, registry.Record(ctx, path, entry)
}

// granted returns what the lock grants to some version of a plugin, or nil.
func (f *finder) granted(module *loaded) *registry.Grant {
	if f.locked.Name != module.Manifest().Name || !f.ref.SameOrigin(f.locked.Source) {
		return nil
	}
	return f.locked.Granted
}
