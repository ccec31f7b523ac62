package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/compat"
	"github.com/slipway/slipway/internal/conformance"
)

// pages says more about a command, or about those of a group.
var pages = map[string]string{
	"init": "registry.md#name-a-plugin", "validate": "cluster-file.md", "plan": "commands.md#saved-plans", "apply": "day-two.md",
	"destroy": "commands.md#commands-that-change-things", "replace": "day-two.md#replace-and-reboot", "reboot": "day-two.md#replace-and-reboot",
	"heal": "health.md", "backup": "backup.md", "restore": "backup.md", "forget": "baremetal.md#a-server-that-cannot-be-reached",
	"kubeconfig": "commands.md#kubeconfig", "ssh": "commands.md#ssh-and-logs", "logs": "commands.md#ssh-and-logs",
	"certs": "certificates.md", "state": "teams.md", "bundle": "assets.md#slipway-bundle", "render": "ccm.md",
	"plugin": "registry.md", "plugin new": "tutorial.md", "plugin build": "tutorial.md", "plugin test": "conformance.md#testing-your-own-plugin",
	"fleet": "fleet-install.md", "fleet run": "fleet.md",
}

type leaf struct {
	path string
	*cli.Command
}

func leaves(path string, commands []*cli.Command) (all []leaf) {
	for _, command := range commands {
		if command.Action != nil && !command.Hidden {
			all = append(all, leaf{path + command.Name, command})
		}
		all = append(all, leaves(path+command.Name+" ", command.Subcommands)...)
	}
	return all
}

// documented is what all of the library's flags are.
type documented interface {
	cli.DocGenerationFlag
	cli.RequiredFlag
}

func kindOf(flag cli.Flag) string {
	if choice, ok := flag.(choiceFlag); ok {
		flag = choice.StringFlag
	}
	return strings.TrimSuffix(reflect.TypeOf(flag).Elem().Name(), "Flag")
}

// defaultOf is empty for a zero value.
func defaultOf(flag cli.Flag) string {
	if text := strings.Trim(flag.(documented).GetDefaultText(), `"`); kindOf(flag) != "Bool" {
		return regexp.MustCompile(`(h)0m0s$|(m)0s$`).ReplaceAllString(text, "$1$2")
	}
	return ""
}

// output is one of a command's JSON reports.
type output struct {
	command string
	schema  *jsonschema.Schema
}

func outputsOf(t *testing.T, command leaf) (all []output) {
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[abi.Manifest]():    {Ref: "abi/schema/Manifest.json"},
		// The baseline of Go has the values of the other named strings.
		reflect.TypeFor[conformance.Status](): {Type: "string", Examples: []any{conformance.Passed, conformance.Failed, conformance.NotRun}},
	}}
	for _, flag := range command.Flags {
		choice, _ := flag.(choiceFlag)
		for _, report := range choice.reports {
			with, goType := report.describe()
			schema, err := jsonschema.ForType(goType, options)
			if err != nil || schema.Type != "object" {
				t.Fatalf("%s must print an object, so that it can gain members (%v)", command.path, err)
			}
			// The members of an embedded pointer are absent while it is nil.
			empty, _ := json.Marshal(reflect.Zero(goType).Interface())
			schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return !strings.Contains(string(empty), `"`+name+`":`) })
			all = append(all, output{strings.TrimSuffix(command.path+" --"+with, " --"), schema})
		}
	}
	return all
}

func TestGeneratedBaselines(t *testing.T) {
	var flags, members []string
	for _, command := range leaves("", newApp().Commands) {
		required, optional, _ := strings.Cut(command.ArgsUsage, "[")
		flags = append(flags, fmt.Sprintf("%s: needs %d arguments", command.path, len(strings.Fields(required))))
		if optional != "" {
			flags = append(flags, command.path+": takes more arguments")
		}
		for _, flag := range command.Flags {
			if flag.(documented).IsRequired() {
				t.Errorf("%s %s is required, which would break a line that lacks it", command.path, flag)
			}
			for _, name := range flag.Names() {
				flags = append(flags, fmt.Sprintf("%s %s: %s", command.path, dashed(name), kindOf(flag)))
			}
			name := flag.Names()[0]
			if value := defaultOf(flag); value != "" {
				flags = append(flags, fmt.Sprintf("%s --%s is by default %s", command.path, name, value))
			} else if kindOf(flag) != "Bool" {
				flags = append(flags, fmt.Sprintf("%s --%s has no default", command.path, name))
			}
			for _, value := range choices(command.Command, name) {
				flags = append(flags, fmt.Sprintf("%s --%s may be %s", command.path, name, value))
			}
		}
		for _, o := range outputsOf(t, command) {
			for _, line := range compat.Output(o.command+" $", o.schema) {
				members = append(members, strings.Replace(line, "null or array", "array", 1)) // see fillLists
			}
		}
	}
	compat.Promises(t, "cli", flags)
	compat.Promises(t, "json", members)
}

// takesValue relies on this.
func TestAFlagTakesAValueEverywhereOrNowhere(t *testing.T) {
	app := newApp()
	for _, command := range leaves("", app.Commands) {
		for _, flag := range command.Flags {
			for _, name := range flag.Names() {
				if takesValue(app.Commands, name) != flag.(documented).TakesValue() {
					t.Errorf("%s takes a value in another command, but not in %s", dashed(name), command.path)
				}
			}
		}
	}
}

func TestGeneratedReference(t *testing.T) {
	index, sections := compat.Header("Command", "Does"), ""
	var shapes []string
	printers := map[string][]string{}
	for _, command := range leaves("", newApp().Commands) {
		index += compat.Row(fmt.Sprintf("[`%s`](#%s)", command.path, strings.ReplaceAll(command.path, " ", "-")), compat.Sentence(command.Usage))
		sections += section(command)
		for _, o := range outputsOf(t, command) {
			text := shape(o.schema)
			if printers[text] = append(printers[text], "`"+o.command+"`"); !slices.Contains(shapes, text) {
				shapes = append(shapes, text)
			}
		}
	}
	sections += "\n## JSON\n" + compat.Header("With `-o json`", "Prints")
	for _, text := range shapes {
		sections += compat.Row(strings.Join(printers[text], ", "), "`"+text+"`")
	}
	compat.Page(t, "cli.md", index+sections)
}

func section(command leaf) string {
	text := fmt.Sprintf("\n## %s\n\n    %s\n", command.path, strings.TrimSpace("slipway "+command.path+" "+command.ArgsUsage))
	group, _, _ := strings.Cut(command.path, " ")
	about := command.Description
	for _, name := range []string{command.path, group} {
		if page := pages[name]; page != "" {
			file, _, _ := strings.Cut(page, "#")
			about += fmt.Sprintf("\nSee [%s](%s).", file, page)
			break
		}
	}
	if about != "" {
		text += "\n" + prose(strings.TrimSpace(about)) + "\n"
	}
	var rows string
	for _, flag := range command.Flags {
		if flag.Names()[0] != "file" {
			rows += flagRow(flag)
		}
	}
	if rows != "" {
		text += compat.Header("Flag", "Default", "Meaning") + rows
	}
	return text
}

// prose keeps Markdown from reading help as markup.
func prose(help string) string { return strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(help) }

func flagRow(flag cli.Flag) string {
	usage := flag.(documented).GetUsage()
	var names []string
	for _, name := range flag.Names() {
		names = append(names, dashed(name))
	}
	syntax := strings.Join(names, ", ") + " " + strings.Trim(regexp.MustCompile("`.*?`").FindString(usage), "`")
	if kindOf(flag) == "StringSlice" {
		syntax += "..."
	}
	return compat.Row("`"+strings.TrimSpace(syntax)+"`", defaultOf(flag), prose(compat.Sentence(usage)))
}

// shape is JSON with the values left out.
func shape(s *jsonschema.Schema) string {
	if s.Items != nil {
		return "[" + shape(s.Items) + "]"
	}
	var members []string
	for _, name := range s.PropertyOrder {
		member := name
		if !slices.Contains(s.Required, name) {
			member += "?"
		}
		members = append(members, strings.TrimSuffix(member+": "+shape(s.Properties[name]), ": "))
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ", ") + "}"
}
