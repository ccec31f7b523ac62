package spec

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/slipway/slipway/host/internal/plaintext"
)

// UnitDir is where a machine has the units that are not its system's.
const UnitDir = "/etc/systemd/system/"

// NodeFile is a file that root owns on a machine.
type NodeFile struct {
	Path string
	Mode uint32
	// Content's Text need not be UTF-8.
	Content Secret
}

// NodeUnit is a systemd unit that is enabled and running.
type NodeUnit struct {
	Name string
	// RestartOn are paths of [Node.Files].
	RestartOn []string
	// key is where the file has RestartOn.
	key string
}

// reservedPaths are Slipway's and kubeadm's, with all below them. They are patterns of [path.Match].
var reservedPaths = []string{
	"/etc/slipway", "/etc/slipway-host", "/var/lib/slipway", "/etc/containerd/config.toml", "/etc/ssh/ssh_host_ed25519_key*", "/var/lib/etcd",
	"/etc/kubernetes/admin.conf", "/etc/kubernetes/super-admin.conf", "/etc/kubernetes/*kubelet.conf",
	"/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/scheduler.conf",
	"/etc/kubernetes/manifests/etcd.yaml", "/etc/kubernetes/manifests/kube-apiserver.yaml",
	"/etc/kubernetes/manifests/kube-controller-manager.yaml", "/etc/kubernetes/manifests/kube-scheduler.yaml",
	"/etc/kubernetes/pki/ca.*", "/etc/kubernetes/pki/ca-signer.crt", "/etc/kubernetes/pki/sa.*",
	"/etc/kubernetes/pki/apiserver.*", "/etc/kubernetes/pki/apiserver-*-client.*", "/etc/kubernetes/pki/front-proxy-*",
	"/etc/kubernetes/pki/etcd", "/etc/kubernetes/pki/encryption.json",
	"/var/lib/kubelet/*config.yaml", "/var/lib/kubelet/kubeadm-flags.env", "/var/lib/kubelet/pki", "/var/lib/kubelet/pods",
	UnitDir + "kubelet.service", UnitDir + "containerd.service", UnitDir + "slipway-*.service",
	"/usr/local/bin/slipway-node", "/usr/local/bin/kubelet", "/usr/local/bin/kubeadm", "/usr/local/bin/kubectl",
	"/usr/local/bin/containerd", "/usr/local/bin/containerd-shim-runc-v2", "/usr/local/bin/ctr", "/usr/local/sbin/runc",
}

// within reports whether a clean, absolute path is at or below one of the patterns.
func within(name string, patterns ...string) bool {
	for ; name != "/"; name = path.Dir(name) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, name); return matches }) {
			return true
		}
	}
	return false
}

func isWholePath(name string) bool {
	return path.IsAbs(name) && name == path.Clean(name) && name != "/" && !strings.ContainsFunc(name, unicode.IsControl)
}

func (v value) nodePath() string {
	switch name := v.string(); {
	case name == "":
	case !isWholePath(name):
		v.fail(quote(name)+" is not the whole path of a file", `write it like "/etc/example/app.conf", with no ".." and no final "/"`)
	case strings.HasSuffix(name, "/.ssh/authorized_keys"):
		v.fail("could shut Slipway out of the machine", "list the keys in ssh_keys, which adds to that file")
	case within(name, reservedPaths...):
		v.fail("Slipway relies on its own "+name, "choose another path; a unit can be changed by a file in its .d folder")
	case within(name, "/proc", "/sys", "/dev"):
		v.fail("is the kernel's, and no file on a disk", "use sysctls, or a unit that writes to it at each boot")
	default:
		return name
	}
	return ""
}

func (n *Node) readFiles(v value) {
	for _, item := range v.tables() {
		if _, ok := item.data.(map[string]any); !ok {
			item.mistyped("a table", `write each like { path = "/etc/example.conf", content = "..." }`)
			continue
		}
		t := item.table()
		where := t.get("path").require(`add one like path = "/etc/example.conf"`)
		file, given := readContent(t, where.nodePath())
		if mode := t.get("mode"); mode.data != nil {
			file.Mode = mode.fileMode()
		}
		if !given {
			t.get("content").require("add it, or name a file on this computer in source")
		}
		n.addFile(where, file)
	}
}

func (n *Node) addFile(v value, file NodeFile) {
	if file.Path == "" {
		return
	}
	if i := slices.IndexFunc(n.Files, func(other NodeFile) bool {
		return strings.HasPrefix(file.Path+"/", other.Path+"/") || strings.HasPrefix(other.Path, file.Path+"/")
	}); i >= 0 {
		v.fail("the file "+n.Files[i].Path+" is given already", "remove one of the two")
		return
	}
	n.Files = append(n.Files, file)
}

// readContent reads the keys content and source, and reports whether the table has either.
func readContent(t *table, name string) (file NodeFile, given bool) {
	content, source := t.get("content"), t.get("source")
	file = NodeFile{Path: name, Mode: 0o644, Content: content.secret()}
	switch {
	case source.data != nil && content.data != nil:
		source.fail("cannot stand beside content", "keep one of the two")
	case source.data != nil:
		file.Content = Secret{Key: source.key, Text: string(source.localFile())}
	case file.Content.Variable != "":
		file.Mode = 0o600
	}
	return file, content.data != nil || source.data != nil
}

// localFile reads the file on this computer that v names.
func (v value) localFile() []byte {
	name := v.path()
	if name == "" {
		return nil
	}
	data, err := v.r.world.ReadStart(name, maxFileSize+1)
	if err != nil {
		v.fail("cannot read "+name+": "+cause(err), "name a file on this computer, relative to the cluster file")
	} else if len(data) > maxFileSize {
		v.fail(name+" is larger than the limit of 1 MiB", "have a command download it")
	}
	return data
}

// localText is [value.localFile] for a file that Slipway reads itself, and does not pass on.
func (v value) localText() []byte { return plaintext.Decode(v.localFile()) }

func (v value) fileMode() uint32 {
	text, _ := v.data.(string)
	if _, isNumber := v.data.(int64); isNumber && strings.HasPrefix(v.literal(), "0o") {
		text = v.literal()
	}
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32)
	if err != nil || mode == 0 || mode > 0o777 {
		v.fail("is not a file's permissions", `write them in octal, from "0001" to "0777", as in "0640" or 0o640`)
	}
	return uint32(mode)
}

var unitName = regexp.MustCompile(`^\w[\w:.\\-]*(@[\w:.\\-]+)?\.(service|socket|timer|path|mount|automount|swap|slice|target)$`)

// readUnits reads a list of tables, or of the names of units that the machine has.
func (n *Node) readUnits(v value) {
	for _, item := range v.tables() {
		named, unit := item, NodeUnit{}
		var file NodeFile
		var given bool
		if _, isTable := item.data.(map[string]any); isTable {
			t := item.table()
			named = t.get("name").require(`add one like name = "example.service"`)
			file, given = readContent(t, "")
			restartOn := t.get("restart_on")
			unit.RestartOn, unit.key = restartOn.distinct(value.string), restartOn.key
		}
		switch unit.Name = named.string(); {
		case unit.Name == "":
		case !unitName.MatchString(unit.Name):
			named.fail(quote(unit.Name)+" is not the name of a unit that can be started", `write it with its type, as in "example.service" or "example.timer"`)
		case within(UnitDir+unit.Name, reservedPaths...):
			named.fail("Slipway runs this unit itself", "to change it, add a file in "+UnitDir+unit.Name+".d")
		case slices.ContainsFunc(n.Units, func(other NodeUnit) bool { return other.Name == unit.Name }):
			named.fail(quote(unit.Name)+" is listed twice", "remove one")
		case given && file.Content.Variable == "" && strings.TrimSpace(file.Content.Text) == "":
			v.r.add(file.Content.Key, "is empty, which systemd takes for a unit that must not start", "remove the key to start a unit that the machine has")
		default:
			if n.Units = append(n.Units, unit); given {
				file.Path = UnitDir + unit.Name
				n.addFile(named, file)
			}
		}
	}
}
