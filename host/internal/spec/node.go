package spec

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
)

// Node is a [node] table.
type Node struct {
	// SSHKeys are lines of an authorized_keys file.
	SSHKeys []string
	// TrustedCAs are in PEM, one certificate each.
	TrustedCAs []string
	Packages   []string
	// Files include those of the units that have content.
	Files   []NodeFile
	Sysctls map[string]string
	Units   []NodeUnit
	// Commands are programs with their arguments.
	Commands [][]string
}

// With returns the settings of a pool that has its own too. Those come last, and
// take the place of a file, a sysctl or a unit of the same name.
func (n Node) With(own Node) Node {
	same := func(s string) string { return s }
	both := Node{
		SSHKeys:    overlay(n.SSHKeys, own.SSHKeys, same),
		TrustedCAs: overlay(n.TrustedCAs, own.TrustedCAs, same),
		Packages:   overlay(n.Packages, own.Packages, same),
		Files:      overlay(n.Files, own.Files, func(f NodeFile) string { return f.Path }),
		Units:      overlay(n.Units, own.Units, func(u NodeUnit) string { return u.Name }),
		Commands:   overlay(n.Commands, own.Commands, func(args []string) string { return strings.Join(args, "\x00") }),
	}
	if len(n.Sysctls)+len(own.Sysctls) > 0 {
		both.Sysctls = map[string]string{}
		maps.Copy(both.Sysctls, n.Sysctls)
		maps.Copy(both.Sysctls, own.Sysctls)
	}
	return both
}

func overlay[T any](base, over []T, name func(T) string) []T {
	all := slices.Clone(base)
	for _, item := range over {
		if i := slices.IndexFunc(all, func(other T) bool { return name(other) == name(item) }); i >= 0 {
			all[i] = item
		} else {
			all = append(all, item)
		}
	}
	return all
}

func readNode(parent *table) Node {
	t := parent.get("node").table()
	n := Node{Packages: t.get("packages").distinct(value.packageName), Commands: readCommands(t.get("commands"))}
	same := func(s string) string { return s }
	for _, item := range t.get("ssh_keys").items() {
		n.SSHKeys = overlay(n.SSHKeys, item.sshKeys(), same)
	}
	for _, item := range t.get("trusted_cas").items() {
		n.TrustedCAs = overlay(n.TrustedCAs, item.certificates(), same)
	}
	n.readSysctls(t.get("sysctls"), "")
	n.readFiles(t.get("files"))
	n.readUnits(t.get("units"))
	return n
}

// sshKeys reads a public key, or the path of a file of them. It shows no value, since that may be a private key.
func (v value) sshKeys() (keys []string) {
	const mend = `give a public key, as in "ssh-ed25519 AAAA... me@example.com", or the path of a .pub file`
	text := strings.TrimSpace(v.string())
	if text == "" {
		return nil
	}
	if !strings.ContainsAny(text, " \t\n") || strings.HasSuffix(text, ".pub") {
		text = string(v.localText())
	}
	if strings.Contains(text, "PRIVATE KEY") {
		v.fail("is a private key", mend)
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil || strings.ContainsAny(line, "\r\x00") {
			v.fail("is not an SSH public key", mend)
		}
		keys = append(keys, line)
	}
	if len(keys) == 0 {
		v.fail("holds no key", mend)
	}
	return keys
}

// certificates reads PEM, or the path of a file of it.
func (v value) certificates() (all []string) {
	const mend = `give certificates that start with "-----BEGIN CERTIFICATE-----", or the path of a file of them`
	rest := []byte(v.string())
	if len(rest) > 0 && !bytes.Contains(rest, []byte("-----BEGIN")) {
		rest = v.localText()
	}
	// A string in the file may be indented.
	rest = regexp.MustCompile(`(?m)^[ \t]+`).ReplaceAll(rest, nil)
	begun := bytes.Count(rest, []byte("-----BEGIN"))
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			v.fail("holds a "+quote(block.Type)+", which is no certificate", mend)
		} else if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			v.fail("holds a certificate that cannot be read: "+err.Error(), mend)
		}
		all = append(all, string(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})))
	}
	if len(all) == 0 || len(all) != begun {
		v.fail("is not PEM, or is cut short", mend)
	}
	return all
}

// apt would take a final "-" as a wish to remove the package.
var packageName = regexp.MustCompile(`^[A-Za-z0-9]([\w+.:-]*[\w+])?$`)

func (v value) packageName() string {
	name := v.string()
	if name != "" && !packageName.MatchString(name) {
		v.fail(quote(name)+" is not the name of a package", `give each its own entry, with no version, as in ["nfs-common", "open-iscsi"]`)
		return ""
	}
	return name
}

var sysctlName = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)+$`)

// podSysctls are those that a node sets to 1. The first two are one setting.
var podSysctls = []string{"net.ipv4.ip_forward", "net.ipv4.conf.all.forwarding", "net.bridge.bridge-nf-call-iptables"}

// readSysctls takes a name with or without quotes, though TOML makes tables of the latter.
func (n *Node) readSysctls(table value, prefix string) {
	for name, v := range table.entries() {
		name = prefix + name
		var text string
		switch data := v.data.(type) {
		case map[string]any:
			n.readSysctls(v, name+".")
			continue
		case int64:
			text = strconv.FormatInt(data, 10)
		case bool:
			v.mistyped("a number or a string", "write 1 or 0")
		default:
			text = v.string()
		}
		switch _, twice := n.Sysctls[name]; {
		case !sysctlName.MatchString(name):
			v.fail("is not the name of a sysctl", `write it with dots, as in "vm.max_map_count" = 262144`)
		case twice:
			v.fail("is set twice", "remove one")
		case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			v.fail("holds a line break or another control character", "write it on one line")
		case text != "1" && slices.Contains(podSysctls, name):
			v.fail("pods' traffic needs this to be 1", "remove it")
		case n.Sysctls == nil:
			n.Sysctls = map[string]string{name: text}
		default:
			n.Sysctls[name] = text
		}
	}
}

// readCommands reads a list whose items are scripts for the shell, or lists of a program and its arguments.
func readCommands(v value) (commands [][]string) {
	for _, item := range v.items() {
		var args []string
		if _, isList := item.data.([]any); isList {
			for _, arg := range item.items() {
				text, _ := arg.anyString()
				args = append(args, text)
			}
		} else {
			args = []string{"sh", "-ec", item.string()}
		}
		switch {
		case len(args) == 0 || args[0] == "":
			item.fail("names no program", `write a line for the shell, or ["program", "argument", ...]`)
		case strings.Contains(strings.Join(args, ""), "\x00"):
			item.fail("holds a NUL, which no program can be given", "remove it")
		case slices.ContainsFunc(commands, func(other []string) bool { return slices.Equal(other, args) }):
			item.fail("is listed twice, and a command runs only once on a machine", "remove one, or tell them apart with a comment")
		default:
			commands = append(commands, args)
		}
	}
	return commands
}
