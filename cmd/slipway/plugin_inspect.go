package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host"
)

func pluginInspectCommand() *cli.Command {
	return &cli.Command{
		Name:        "inspect",
		Usage:       "show a plugin's keys and permissions, and grant nothing",
		ArgsUsage:   "[PROVIDER]",
		Description: "PROVIDER is as in a cluster file. Without it, the plugin is that of the cluster file.",
		Flags:       []cli.Flag{outputFlag(pluginJSON)},
		Action: withProgress(func(c *cli.Context, options host.Options, progress *progress) error {
			inspect, what := host.InspectPlugin, c.Args().First()
			if c.NArg() == 0 {
				inspect, what = host.InspectClusterPlugin, c.String("file")
			} else if c.NArg() > 1 || c.IsSet("file") {
				return errors.New("only one plugin can be inspected; give one provider, or one cluster file with -f")
			}
			plugin, err := inspect(c.Context, what, options)
			switch progress.end(); {
			case err != nil:
				return err
			case wantsJSON(c):
				return pluginJSON.print(plugin)
			}
			m := plugin.Manifest
			text := pluginHeading(plugin) + keysText("[cloud]", m.Config) + keysText("a pool's [.cloud]", m.PoolConfig)
			var endpoints []string
			for _, endpoint := range m.Permissions.Endpoints {
				endpoints = append(endpoints, endpoint.Name)
			}
			text += namesText("Keys of [endpoints]", endpoints) + namesText("Common keys that it supports", m.Supports)
			_, err = fmt.Print(text + permissionsText(plugin.Permissions, styleOf(os.Stdout)))
			return err
		}),
	}
}

func pluginHeading(plugin *host.PluginInfo) string {
	m := plugin.Manifest
	text := wrap("", "    ", strings.TrimSuffix(m.Name+" "+m.Version+": "+m.Summary, ": "))
	if plugin.BuiltIn {
		return text + "  built in\n"
	}
	signed := "no signature was checked"
	if plugin.Signer != "" {
		signed = "signed by the key " + plugin.Signer
	}
	return text + fmt.Sprintf("  from %+q\n  digest %s\n  %s\n", plugin.Source, plugin.Digest, signed)
}

func keysText(table string, keys []abi.ConfigKey) (text string) {
	for _, key := range keys {
		notes := []string{string(key.Type)}
		if key.Required {
			notes = append(notes, "required")
		}
		if key.Default != nil {
			notes = append(notes, "default "+string(key.Default))
		}
		if key.Enum != nil {
			notes = append(notes, "one of "+strings.Join(key.Enum, ", "))
		}
		if key.Immutable {
			notes = append(notes, "fixed at creation")
		}
		text += wrap("  ", "      ", fmt.Sprintf("%s (%s): %s", key.Name, strings.Join(notes, "; "), key.Help))
	}
	if text == "" {
		return ""
	}
	return "\nKeys of " + table + ":\n" + text
}

func namesText[T ~string](heading string, names []T) string {
	if len(names) == 0 {
		return ""
	}
	var safe []string
	for _, name := range names {
		safe = append(safe, strings.Trim(fmt.Sprintf("%+q", name), `"`))
	}
	return "\n" + heading + ":\n" + wrap("  ", "  ", strings.Join(safe, ", "))
}

// permissionsText has a paragraph for each place, and a "+" before what is new.
func permissionsText(all []host.Permission, style style) (text string) {
	var places []string
	for _, p := range all {
		if !slices.Contains(places, p.Place) {
			places = append(places, p.Place)
		}
	}
	for _, place := range places {
		text += "\n" + wrap("", "    ", place+", it may:")
		for _, p := range all {
			if p.Place == place && p.New {
				text += style.paint(red, wrap("  + ", "      ", p.Text))
			} else if p.Place == place {
				text += wrap("  - ", "      ", p.Text)
			}
		}
	}
	if slices.ContainsFunc(all, func(p host.Permission) bool { return p.New }) {
		text += "\nWhat is marked + has not been granted before.\n"
	}
	return text
}

// wrap breaks text into lines, and indents the first apart from the rest.
func wrap(first, rest, text string) string {
	const width = 110
	var out strings.Builder
	line := first
	for i, word := range strings.Fields(text) {
		if i > 0 && len(line)+len(word) >= width {
			out.WriteString(line + "\n")
			line = rest
		} else if i > 0 {
			line += " "
		}
		line += word
	}
	return out.String() + line + "\n"
}
