package api

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The defaults of [Settings].
const (
	DefaultParallel = 6
	DefaultResync   = 5 * time.Minute
	DefaultDeadline = 2 * time.Hour
	DefaultLease    = 15 * time.Second
)

// StopsWithin is how long the controller may take to end after SIGTERM.
const StopsWithin = 45 * time.Second

// Settings are the administrator's. A zero field stands for its default.
type Settings struct {
	// Namespace is the controller's own. It holds the Lease and the keys, and no Cluster.
	Namespace string
	// AllowPlugins are the built-in plugins that a Cluster may name. The default is all.
	AllowPlugins []string
	// PluginLock is the path of a slipway.lock, whose plugins it may name too.
	PluginLock string
	// AllowEndpoints opens more than the plugins' own public endpoints, and DenyRanges closes addresses.
	AllowEndpoints, DenyRanges []string
	// Bundle is the path of an offline bundle, for all clusters.
	Bundle string
	// AgentImage is the default of ccm.hosted.agent_image.
	AgentImage string
	// Parallel is how many passes run at once, not counting those that have proved slow.
	Parallel int
	// Resync is the time between two looks at a cluster that nothing has changed.
	Resync time.Duration
	// Deadline bounds one pass over one cluster.
	Deadline time.Duration
	// Lease is how long the other replicas wait for a leader that has gone silent.
	Lease time.Duration
}

// Check finds the settings that are out of range. The tenant's policy checks the lists.
func (s Settings) Check() error {
	if faults := validation.IsDNS1123Label(s.Namespace); s.Namespace != "" && len(faults) > 0 {
		return fmt.Errorf("--namespace cannot be %q: %s", s.Namespace, strings.Join(faults, "; "))
	}
	if s.Parallel < 0 || s.Parallel > 1000 {
		return fmt.Errorf("--parallel cannot be %d; give a number from 1 to 1000", s.Parallel)
	}
	for _, d := range []struct {
		flag         string
		value, least time.Duration
	}{{"resync", s.Resync, time.Second}, {"deadline", s.Deadline, time.Second}, {"lease", s.Lease, 3 * time.Second}} {
		if d.value != 0 && d.value < d.least {
			return fmt.Errorf("--%s cannot be %s; give at least %s", d.flag, d.value, d.least)
		}
	}
	if s.Lease > 10*time.Minute {
		return fmt.Errorf("--lease cannot be %s; give at most 10m", s.Lease)
	}
	return nil
}

// Args returns the arguments with which slipway runs the controller so.
func (s Settings) Args() []string {
	args := []string{"fleet", "run"}
	s.flags().VisitAll(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		} else if slices.Contains([]string{"", "0", "0s"}, values[0]) {
			return
		}
		for _, value := range values {
			args = append(args, "--"+f.Name+"="+value)
		}
	})
	return args
}

// ParseArgs is the inverse of [Settings.Args]. It passes over flags that are not settings.
func ParseArgs(args []string) (s Settings, err error) {
	flags := s.flags()
	flags.ParseErrorsAllowlist.UnknownFlags = true
	err = flags.Parse(args)
	return s, err
}

// flags binds the flags to the settings, which keep their values.
func (s *Settings) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, value := range map[string]*string{"namespace": &s.Namespace, "plugin-lock": &s.PluginLock, "bundle": &s.Bundle, "agent-image": &s.AgentImage} {
		flags.StringVar(value, name, *value, "")
	}
	for name, value := range map[string]*[]string{"allow-plugin": &s.AllowPlugins, "allow-endpoint": &s.AllowEndpoints, "deny-range": &s.DenyRanges} {
		flags.StringSliceVar(value, name, *value, "")
	}
	for name, value := range map[string]*time.Duration{"resync": &s.Resync, "deadline": &s.Deadline, "lease": &s.Lease} {
		flags.DurationVar(value, name, *value, "")
	}
	flags.IntVar(&s.Parallel, "parallel", s.Parallel, "")
	return flags
}
