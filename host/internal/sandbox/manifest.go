package sandbox

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/credential"
)

var exportsOf = map[abi.Interface][]string{
	abi.InterfaceResource:  {abi.ExportModel, abi.ExportObserve, abi.ExportCreate, abi.ExportUpdate, abi.ExportDelete, abi.ExportPoll},
	abi.InterfaceBootstrap: {abi.ExportBootstrap, abi.ExportEndpoint},
	abi.InterfaceCCM:       {abi.ExportCCM},
}

// maxListLagMS is the time after which the host gives up a write anyway.
const maxListLagMS = 10 * 60 * 1000

var features = []abi.Feature{abi.FeatureLocalCloud}

var (
	dnsLabel   = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}$`)
)

// checkManifest refuses a manifest that the host cannot honour. Interfaces and
// supported keys that it does not know are a newer ABI's, and do no harm.
func checkManifest(m abi.Manifest, exported func(string) bool) error {
	if m.ABI != abi.Version {
		return fatal(fmt.Sprintf("it is written for ABI version %d, and this Slipway has version %d", m.ABI, abi.Version),
			"use releases of the two that match")
	}
	for _, feature := range m.Requires {
		if !slices.Contains(features, feature) {
			return fatal(fmt.Sprintf("it requires the feature %q, which this Slipway lacks", feature), "upgrade Slipway")
		}
	}
	var c checker
	c.require(dnsLabel.MatchString(m.Name), "the name %q is not a DNS label", m.Name)
	c.require(m.Version != "", "it has no version")
	c.text("the version", m.Version, "")
	c.text("the summary", m.Summary, "")
	c.text("the example", m.Example, "\n\t")
	c.text("a default", m.Defaults.Nodes+m.Defaults.Pods+m.Defaults.Services+m.Defaults.CNI, "")
	for _, reason := range m.Lacks {
		c.text("a reason in lacks", reason, "")
	}
	c.require(exported(abi.ExportValidate), "the module does not export %s", abi.ExportValidate)
	for _, name := range m.Interfaces {
		c.text("an interface", string(name), "")
		for _, export := range exportsOf[name] {
			c.require(exported(export), "the %s interface needs the export %s", name, export)
		}
	}
	c.require(slices.Contains(m.Interfaces, abi.InterfaceResource) == (len(m.Kinds) > 0), "kinds and the resource interface must come together")
	c.require(m.Machines == abi.MachinesCreated || m.Machines == abi.MachinesExisting, "machines has the unknown value %q", m.Machines)
	c.require(m.Machines != abi.MachinesExisting || len(m.Kinds) == 0, "existing machines and the resource interface cannot come together")
	c.config("config key", m.Config)
	c.config("pool config key", m.PoolConfig)
	c.kinds(m.Kinds)
	c.require(m.ListLagMS >= 0 && m.ListLagMS <= maxListLagMS, "list_lag_ms is not from 0 to %d", maxListLagMS)
	credentials, endpoints := map[string]bool{}, map[string]bool{}
	for _, declared := range m.Permissions.Credentials {
		c.name("credential", declared.Name, credentials)
		c.text("a credential's help", declared.Help, "")
		err := credential.Check(declared, m.Config)
		c.require(err == nil, "credential %q: %v", declared.Name, err)
	}
	for _, e := range m.Permissions.Endpoints {
		c.name("endpoint", e.Name, endpoints)
		err := capability.CheckEndpoint(m, e)
		c.require(err == nil, "endpoint %q: %v", e.Name, err)
	}
	for _, declared := range m.Permissions.Credentials {
		c.require(declared.Login == "" || endpoints[declared.Login], "credential %q: its login %q is no endpoint", declared.Name, declared.Login)
	}
	if len(c.problems) == 0 {
		// JSON escapes the controls of ASCII, and lets the others stand.
		whole, _ := json.Marshal(m) // it came from JSON
		c.text("some text in it", string(whole), "")
	}
	if len(c.problems) > 0 {
		return fault("its manifest is invalid: %s", strings.Join(c.problems, "; "))
	}
	return nil
}

type checker struct{ problems []string }

func (c *checker) require(ok bool, format string, args ...any) {
	if !ok {
		c.problems = append(c.problems, fmt.Sprintf(format, args...))
	}
}

// text checks what the CLI prints, or writes into a cluster file, as it is.
func (c *checker) text(what, text, allowed string) {
	c.require(!strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsGraphic(r) && !strings.ContainsRune(allowed, r)
	}), "%s has a control character", what)
}

func (c *checker) name(what, name string, seen map[string]bool) {
	c.require(identifier.MatchString(name), `%s %q must be a letter and then letters, digits, "_" or "-"`, what, name)
	c.require(!seen[name], "%s %q is declared twice", what, name)
	seen[name] = true
}

func (c *checker) config(what string, keys []abi.ConfigKey) {
	seen := map[string]bool{}
	for _, key := range keys {
		c.name(what, key.Name, seen)
		it := fmt.Sprintf("%s %q", what, key.Name)
		c.text(it, key.Help+strings.Join(key.Enum, ""), "")
		c.require(key.Enum == nil || key.Type == abi.TypeString, "%s has an enum, but is not a string", it)
		var text string
		var value any
		switch key.Type {
		case abi.TypeString:
			value = &text
		case abi.TypeFile, abi.TypeSecretFile:
			// A default would let the plugin, not the user, choose what it reads.
			c.require(key.Default == nil, "%s is a file, which cannot have a default", it)
			continue
		case abi.TypeInt:
			value = new(int64)
		case abi.TypeBool:
			value = new(bool)
		case abi.TypeStringList:
			value = new([]string)
		case abi.TypeStringMap:
			value = new(map[string]string)
		default:
			c.require(false, "%s has the unknown type %q", it, key.Type)
			continue
		}
		if key.Default != nil {
			c.require(!key.Required, "%s is required, yet has a default", it)
			c.require(string(key.Default) != "null" && json.Unmarshal(key.Default, value) == nil, "%s has a default that is not of type %s", it, key.Type)
			c.require(key.Enum == nil || slices.Contains(key.Enum, text), "%s has a default that is not in its enum", it)
		}
	}
}

func (c *checker) kinds(kinds []abi.Kind) {
	declared, uses := map[string]bool{}, map[string][]string{}
	for _, kind := range kinds {
		c.name("kind", kind.Name, declared)
		uses[kind.Name] = kind.Uses
		c.require(!kind.Sweep || !kind.Machine && !kind.Address, "kind %q is only swept, so it cannot be a machine or an address", kind.Name)
		fields := map[string]bool{}
		for _, field := range kind.Fields {
			c.name(fmt.Sprintf("kind %q: field", kind.Name), field.Name, fields)
			c.require(slices.Contains([]abi.ChangeMode{abi.ChangeUpdate, abi.ChangeReplace, abi.ChangeCreateOnly}, field.Change),
				"kind %q: field %q has the unknown change %q", kind.Name, field.Name, field.Change)
			c.require(slices.Contains([]abi.CompareMode{abi.CompareValue, abi.CompareSet, abi.CompareSharedSet}, field.Compare),
				"kind %q: field %q has the unknown compare %q", kind.Name, field.Name, field.Compare)
			c.require(!field.Sensitive || field.Compare != abi.CompareSharedSet,
				"kind %q: field %q cannot be both sensitive and a shared set, whose entries are stored in the clear", kind.Name, field.Name)
		}
	}
	visited := map[string]bool{}
	var visit func(path []string, name string)
	visit = func(path []string, name string) {
		if start := slices.Index(path, name); start >= 0 {
			c.require(false, "kinds use each other in a cycle: %s → %s", strings.Join(path[start:], " → "), name)
			return
		}
		if visited[name] {
			return
		}
		visited[name] = true
		for _, used := range uses[name] {
			c.require(declared[used], "kind %q uses the unknown kind %q", name, used)
			visit(append(path, name), used)
		}
	}
	for _, kind := range kinds {
		visit(nil, kind.Name)
	}
}
