package spec

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// expect requires exactly the wanted problems, in order. Each is given without
// the file's name, with "..." for text that does not matter.
func expect(t *testing.T, err error, want ...string) {
	t.Helper()
	got, ok := errors.AsType[Problems](err)
	ok = (ok || err == nil) && len(got) == len(want)
	for i := 0; ok && i < len(want); i++ {
		parts := strings.Split(want[i], "...")
		var rest string
		rest, ok = strings.CutPrefix(got[i].String(), got[i].File+":"+parts[0])
		for _, part := range parts[1:] {
			if ok {
				_, rest, ok = strings.Cut(rest, part)
			}
		}
	}
	if !ok {
		t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(want, "\n"))
	}
}

func TestOneProblem(t *testing.T) {
	inEmptyFolder(t)
	// Each text starts on line 3.
	for _, c := range [][2]string{
		{"kubernetes = 1.30", "3: kubernetes: 1.30 is a number...quote it"},
		{"kubernetes = 1.34.3", `3: kubernetes: text needs quotes; write "1.34.3"`},
		{`kubernetes = "1.34"`, "3: kubernetes: ...not a full version"},
		{`kubernetes = "1.32.9"`, "3: kubernetes: ...1.33 to 1.36"},
		{`kubernetes = "1.37.0"`, "3: kubernetes: ...not supported"},
		{"kubernetes = “1.34.3”", "3: kubernetes: ...smart"},
		{"kubernetes =\u00a0'1.34.3'", "3: kubernetes: ...U+00A0"},
		{"kubernetes =\n\n", "3: kubernetes: has no value"},
		{"kubernetes = \"1.34.3\n\n", "3: kubernetes: not valid TOML"},
		{"\nkubernetes: 1.34.3", "4: not valid TOML...key = value"},
		{"\n[api\nname = 'a'", "4: not valid TOML"},
		{"\n[api]\nfrom = [\n'a',\n", "6: not valid TOML"},
		{"```toml", "3: ...Markdown"},
		{"# caf\xe9", "3: ...UTF-8"},
		{"name = 'b'", "3: name: ...only once"},
		{"[api]\n[network]\n[api]", "5: ...only once"},
		{"tags.a = 'b'\ntags = 'c'", "4: tags: is set twice"},
		{"protect = True", "3: protect: ...write true"},
		{`protect = "yes"`, `3: protect: must be true or false, not the string "yes"`},
		{"Protect = true", "3: Protect: unknown key; letter case...`protect`"},
		{"colour = 1", "3: colour: unknown key; remove it, or use name, provider"},
		{"count = 3", "3: count: ...wrong table; move it to [control_plane]"},
		{"[workers.a]\nprotect = true", "4: workers.a.protect: ...above the first [table]"},
		{"[workers.a]\nspot = true", "4: workers.a.spot: ...[workers.NAME.cloud]"},
		{"[worker.a]\ncount = 1", "3: worker: ...`workers`"},
		{`state = "C:\Users\me"`, "3: state: ...single quotes"},
		{`state = "cluster.toml"`, "3: state: ...is a file"},
		{`state = "gs://a"`, "3: state: there is no such kind of store"},
		{`state = "s3://host:9000/a"`, "3: state: ...AWS_ENDPOINT_URL_S3"},
		{`backups = "kubernetes://a/b"`, "3: backups: a Secret is too small"},
		{`state = "~bob/a"`, "3: state: ...another user"},
		{`state = ""`, "3: state: is empty"},
		{"tags = { cost = 1.50 }", `3: tags.cost: ...quote it: "1.50"`},
		{"tags = ['a']", "3: tags: must be a table, not a list"},
		{"[control_plane]\ncuont = 3", "4: control_plane.cuont: unknown key; did you mean `count`?"},
		{"[control_plane]\ncount = 2", "4: control_plane.count: 2 is even...1, 3 or 5"},
		{"[control_plane]\ncount = 0", "4: control_plane.count: ...1, 3 or 5"},
		{"[control_plane]\ncount = 7", "4: control_plane.count: ...1, 3 or 5"},
		{"[control_plane]\ncount = '3'", "4: control_plane.count: ...write 3, without quotes"},
		{"[workers]\ncount = 3", "4: workers.count: ...[workers.general]"},
		{"[[workers]]\ncount = 3", "3: workers: must be a table, not a list of tables"},
		{"[workers.cp]", "3: workers.cp: ...control plane"},
		{"[workers.Big_Pool]", `3: workers.Big_Pool: ..."big-pool"`},
		{"[workers.abcdefghijklmnopq]", "3: ...limit of 16"},
		{"workers.a.count = -1", "3: workers.a.count: -1 is out of range"},
		{"workers.a.count = 9223372036854775807", "3: workers.a.count: ...limit of 5000"},
		{"network.pods = '10.128.0.0/11'\nworkers.a.count = 4999\nworkers.b.count = 1", "5: workers.b.count: ...5001 machines...limit is 5000"},
		{"workers.a.disk_gb = 0", "3: workers.a.disk_gb: 0 is out of range"},
		{"workers.a.zones = ['a',\n'a']", "4: workers.a.zones[1]: ...twice"},
		{"workers.a.labels = { a.b = 'c' }", `3: workers.a.labels.a: ...quotes, as in "a.b"`},
		{"workers.a.labels = { a.io/b = 'c' }", `3: ...write "a.io/b"`},
		{"[workers.a.labels]\n'a b' = 'c'", `4: workers.a.labels."a b": ...the key`},
		{"[workers.a.labels]\na = 'b c'", "4: workers.a.labels.a: ...the value"},
		{"control_plane.taints = ['a=b:NoSchedule']", "3: control_plane.taints: ...keeps the cluster's DNS off it"},
		{"workers.a.taints = ['a=b']", "3: workers.a.taints[0]: ...no effect"},
		{"workers.a.taints = ['a:noschedule']", `3: ...did you mean "NoSchedule"?`},
		{"workers.a.taints = ['=b:NoExecute']", "3: ...the key"},
		{"workers.a.taints = ['a=b:NoExecute', 'a=c:NoExecute']", "3: workers.a.taints[1]: ...same key and effect"},
		{"workers.a.taints = [{ key = 'a' }]", "3: ...key=value:Effect"},
		{"[workers.a]\ntype = 'huge'", `4: workers.a.type: sold\nout\x1b; use big`},
		{"cloud.region = 'nort'", `3: cloud.region: ...did you mean "north"?`},
		{"cloud.quota = 1.0", "3: cloud.quota: must be a whole number"},
		{"cloud.groups = [1]", "3: cloud.groups[0]: must be a string"},
		{"cloud.ca = 'none.pem'", "3: cloud.ca: cannot read"},
		{"cloud.token = '.'", "3: cloud.token: ...not a plain file"},
		{"api.name = 'https://a.example.com'", "3: api.name: ...not a DNS name"},
		{"api.extra_names = ['10.0.0.256']", "3: api.extra_names[0]: ...not a DNS name"},
		{"api.load_balancer = 'big'", `3: ...use "public", "internal" or "none"`},
		{"api.from = []", "3: api.from: the list is empty"},
		{"api.from = '127.0.0.1'", "3: api.from: ...loopback"},
		{"network.pods = '10.244.0.1/16'", `3: network.pods: ...host bits..."10.244.0.0/16"`},
		{"network.pods = '10.244.0.0'", "3: network.pods: ...not an address range"},
		{"network.pods = '127.0.0.0/16'", "3: network.pods: ...loopback"},
		{"network.nodes = '169.0.0.0/8'", "3: network.nodes: ...link-local"},
		{"network.services = '239.0.0.0/16'", "3: network.services: ...multicast"},
		{"network.pods = '12.0.0.0/7'", "3: network.pods: ...wider"},
		{"network.pods = '10.1.0.0/25'", "3: network.pods: ...narrower"},
		{"workers.a.count = 2\nnetwork.pods = '10.1.0.0/23'", "4: network.pods: ...2 of the 3 machines...to /22"},
		{"workers.a.count = 256", "1: network.pods: ...(the default)...256 of the 257...to /15"},
		{"network.services = '10.96.0.0/11'", "3: network.services: ...wider"},
		{"network.services = '10.96.0.0/29'", "3: network.services: ...fewer"},
		{"assets.mirror = 'example.com'", "3: assets.mirror: is not an http"},
		{"assets.mirror = 'https://a:b@example.com'", "3: assets.mirror: ...password"},
		{"assets.mirror = 'https://example.com/?a'", "3: assets.mirror: ...query"},
		{"assets.image_registry = 'https://example.com'", "3: assets.image_registry: ...no scheme"},
		{"endpoints.compte = 'https://example.com'", `3: endpoints.compte: ...did you mean "compute"?`},
		{"lifecycle.network = 'ignored'", `3: lifecycle.network: ...did you mean "ignore"?`},
	} {
		_, err := loadAt(t, "cluster.toml", head+c[0])
		expect(t, err, c[1])
	}
}

func TestNotAvailable(t *testing.T) {
	inEmptyFolder(t)
	for _, text := range []string{
		"network.pods = 'fd00::/56'", "api.from = '::/0'",
		"network.pods = ['10.1.0.0/16', '10.2.0.0/16']", "network.services = ['10.1.0.0/16', '10.2.0.0/16']",
	} {
		_, err := loadAt(t, "cluster.toml", head+text)
		expect(t, err, "3: ...not available in this version of Slipway")
	}
}

func TestAllProblemsInOnePass(t *testing.T) {
	inEmptyFolder(t)
	_, err := loadAt(t, "cluster.toml", `name = """
Not [a] # label
x = "y\""""""
provider = 'acme'
kubernetes = 1.34.3
protect = yes
workers = { a = { count = "x" },
  "b" . 'type' = "huge" }
[network]
nodes = [ # ranges ]
  "10.0.0.0/24",

  5,
]
"p\u006fds" = "x"
[api.other]
[api]
from = 1979-05-27 07:32:00
`)
	expect(t, err, "1: name:", "5: kubernetes:", "6: protect:", "7: workers.a.count:", "8: workers.b.type: sold",
		"13: network.nodes[1]:", "15: network.pods:", "16: api.other:", "18: api.from: ...not a date")
}

func TestProblemsOfProviders(t *testing.T) {
	inEmptyFolder(t)
	const strict = "name = 'a'\nprovider = 'strict'\nnetwork.cni = 'none'\n"
	for text, want := range map[string][]string{
		"":                              {"1: name: this key is required", "1: provider: this key is required"},
		"naem = 'a'\nprovider = 'acme'": {"1: naem: ...`name`"},
		"name = 'a'\nprovider = 'nope'\ncloud.any = 1\ncontrol_plane.count = 4": {"2: provider: no such provider; use acme", "4: control_plane.count:"},
		"name = 'a'\nprovider = 'strict'\ncloud.project = 'p'":                  {"1: network.cni: the provider's default...not available"},
		strict + "[cloud]":               {"4: cloud.project: this key is required...who pays"},
		strict + "[cloud]\nprojct = 'p'": {"5: cloud.projct: ...`project`"},
		strict + "cloud.project = 'p'\ntags = {}\nworkers.a.type = 'x'\nendpoints.a = 'b'": {
			"5: tags: the strict provider does not support", "6: workers.a.type: ...does not support", "7: endpoints.a: ...no such endpoint",
		},
	} {
		_, err := loadAt(t, "cluster.toml", text)
		expect(t, err, want...)
	}
}

// The defaults are 10.0.0.0/16 for nodes, 10.244.0.0/16 for pods and
// 10.96.0.0/16 for services.
func TestRangePairs(t *testing.T) {
	inEmptyFolder(t)
	for text, want := range map[string][]string{
		"":                           nil,
		"nodes = '10.245.0.0/16'":    nil,
		"nodes = '10.243.255.0/24'":  nil,
		"pods = '10.97.0.0/16'":      nil,
		"pods = '100.64.0.0/10'":     nil,
		"pods = '240.0.0.0/8'":       nil,
		"services = '10.96.0.0/12'":  nil,
		"services = '198.18.0.0/15'": nil,
		"ssh_from = '10.0.0.0/8'":    nil,
		"pods = '10.96.0.0/16'\nservices = '10.244.0.0/16'": nil,
		"nodes = ['10.0.0.0/24', '10.0.1.0/24']":            nil,

		"nodes = '10.244.255.0/24'":                          {"4: network.nodes: 10.244.255.0/24 overlaps network.pods, 10.244.0.0/16 (the default); ...set network.pods"},
		"pods = '10.96.0.0/16'":                              {"4: network.pods: ...network.services, 10.96.0.0/16 (the default)"},
		"services = '10.0.0.0/12'":                           {"4: network.services: ...network.nodes, 10.0.0.0/16 (the default)"},
		"nodes = '10.0.0.0/8'":                               {"4: network.nodes: ...network.services...default", "4: network.nodes: ...network.pods...default"},
		"pods = '172.16.0.0/16'\nservices = '172.16.9.0/24'": {"5: network.services: 172.16.9.0/24 overlaps network.pods, 172.16.0.0/16; change one"},
		"nodes = ['10.0.0.0/16',\n'10.0.1.0/24']":            {"5: network.nodes[1]: ...overlaps network.nodes[0]"},
		// A faulty range is not taken for its default.
		"pods = 'x'\nnodes = '10.244.0.0/16'": {"4: network.pods: ...not an address range"},
	} {
		_, err := loadAt(t, "cluster.toml", head+"[network]\n"+text)
		expect(t, err, want...)
	}
}

func TestFileLimits(t *testing.T) {
	dir, _ := inEmptyFolder(t)
	_, err := Load(t.Context(), "cluster.toml", findPlugin)
	expect(t, err, " no such file...slipway init...-f")
	_, err = Load(t.Context(), dir, findPlugin)
	expect(t, err, " is a folder")

	largest := head + strings.Repeat("#", maxFileSize-len(head))
	mustLoad(t, largest)
	const deep = "3: ...deeper than the limit of 32"
	for _, c := range [][2]string{
		{largest[len(head):] + "#", " ...limit of 1 MiB"},
		{"a = " + strings.Repeat("[", 1<<19), deep},
		{"a = " + strings.Repeat("{a=", 1<<18), deep},
		{strings.Repeat("a.", 1<<18) + "a = 1", deep},
		{"[" + strings.Repeat("a.", maxDepth) + "a]", deep},
		{"[" + strings.Repeat("a.", maxDepth-1) + "a]", "3: a: unknown key"},
		{fmt.Sprintf("a = %q", strings.Repeat("[", 99)), "3: a: unknown key"},
		{"a = [" + strings.Repeat("1,", maxValues) + "]", "3: ...limit of 100000"},
		{"[" + strings.Repeat("a", 1<<19) + "]", "3: ...limit of 512 bytes"},
	} {
		_, err := loadAt(t, "cluster.toml", head+c[0])
		expect(t, err, c[1])
	}
}
