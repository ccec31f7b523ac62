// Package xdg finds Slipway's files in the user's own folders.
package xdg

import (
	"os"
	"path/filepath"
)

// Cache returns a path in the folder of caches, or "" if there is no such folder.
func Cache(name string) string { return path("XDG_CACHE_HOME", os.UserCacheDir, name) }

// Config is the same for the folder of settings.
func Config(name string) string { return path("XDG_CONFIG_HOME", os.UserConfigDir, name) }

func path(variable string, fallback func() (string, error), name string) string {
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) {
		if dir, _ = fallback(); dir == "" {
			return ""
		}
	}
	return filepath.Join(dir, "slipway", name)
}
