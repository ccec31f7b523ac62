package spec

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

func writeFiles(t *testing.T, files map[string]string) {
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func someCertificate() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestAPoolsNodeSettingsGoOverThoseOfAll(t *testing.T) {
	inEmptyFolder(t)
	ca := someCertificate()
	writeFiles(t, map[string]string{"team.pub": "# ours\n" + publicKey + " ann\r\n\n", "ca.pem": "Subject: x\n" + ca, "blob": "\xff\x00"})
	c := mustLoad(t, head+`
[node]
ssh_keys = ["team.pub", 'from="10.0.0.0/8" `+publicKey+`']
trusted_cas = "ca.pem"
packages = ["g++", "nfs-common"]
sysctls = { vm.max_map_count = 262144, "net.ipv4.ip_local_port_range" = "1024 65000" }
commands = ["echo $(a) {{b}}", ["touch", ""]]
files = [{ path = "/etc/a", content = "" }, { path = "/etc/b", source = "blob", mode = 0o755 }]
units = ["iscsid.service", { name = "app.service", content = "[Service]", restart_on = "/etc/a" }]
[workers.big.node]
trusted_cas = """
  `+strings.ReplaceAll(ca, "\n", "\n  ")+`"""
packages = ["nfs-common", "htop"]
sysctls."vm.max_map_count" = "1"
[[workers.big.node.files]]
path = "/etc/a"
content = { from_env = "UNSET" }
`)
	equal(t, c.Node.With(c.Pools[1].Node), Node{
		SSHKeys: []string{publicKey + " ann", `from="10.0.0.0/8" ` + publicKey}, TrustedCAs: []string{ca}, Packages: []string{"g++", "nfs-common", "htop"},
		Files: []NodeFile{
			{"/etc/a", 0o600, Secret{Key: "workers.big.node.files[0].content", Variable: "UNSET"}},
			{"/etc/b", 0o755, Secret{Key: "node.files[1].source", Text: "\xff\x00"}},
			{"/etc/systemd/system/app.service", 0o644, Secret{Key: "node.units[1].content", Text: "[Service]"}},
		},
		Sysctls:  map[string]string{"vm.max_map_count": "1", "net.ipv4.ip_local_port_range": "1024 65000"},
		Units:    []NodeUnit{{Name: "iscsid.service"}, {"app.service", []string{"/etc/a"}, "node.units[1].restart_on"}},
		Commands: [][]string{{"sh", "-ec", "echo $(a) {{b}}"}, {"touch", ""}},
	})
	equal(t, c.Node.With(c.Pools[0].Node), c.Node)
}

func TestRegistriesAndLogins(t *testing.T) {
	inEmptyFolder(t)
	c := mustLoad(t, head+`
proxy.url = "http://me:a%0A%22%24(b)%40@proxy.test:3128"
[registries."docker.io"]
mirrors = ["https://Harbor.test/v2/hub/", "http://cache.test:5000/v2", "https://b.test/v2x"]
[registries."cache.test:5000"]
plain_http = true
user = "me"
password = { from_env = "UNSET" }
`)
	equal(t, c.Proxy, Proxy{URL: "http://proxy.test:3128", Login: Login{Secret{Key: "proxy.url", Text: "me"}, Secret{Key: "proxy.url", Text: "a\n\"$(b)@"}}})
	equal(t, c.Registries["docker.io"], Registry{Mirrors: []string{"https://harbor.test/hub", "http://cache.test:5000", "https://b.test/v2x"}})
	_, _, err := c.RevealLogin(c.Registries["cache.test:5000"].Login)
	expect(t, err, `10: registries."cache.test:5000".password: the variable UNSET is not set`)
}

func TestALoginGoesWithTheUsersOwnHostsFile(t *testing.T) {
	inEmptyFolder(t)
	c := mustLoad(t, head+`
registries."a.test" = { user = "me", password = "secret" }
node.files = [{ path = "/etc/containerd/certs.d/a.test/hosts.toml", content = "client = '/etc/client.pem'" }]
`)
	equal(t, []string{c.Registries["a.test"].Login.User.Text, c.Node.Files[0].Path}, []string{"me", "/etc/containerd/certs.d/a.test/hosts.toml"})
}

func TestProblemsOfNodesProxiesAndRegistries(t *testing.T) {
	inEmptyFolder(t)
	const private = "-----BEGIN PRIVATE KEY-----\nY2FuYXJ5\n-----END PRIVATE KEY-----\n"
	ca := someCertificate()
	writeFiles(t, map[string]string{"private": private, "short.pem": ca + ca[:200], "big": strings.Repeat("x", maxFileSize+1)})
	file := func(rest string) string { return "node.files = [{ path = '/a', " + rest + " }]" }
	at := func(path string) string { return fmt.Sprintf("node.files = [{ path = %q, content = '' }]", path) }
	for _, c := range [][2]string{
		{"node.ssh_key = 'a'", "node.ssh_key: ...`ssh_keys`"},
		{"node.ssh_keys = 'ssh-ed25519 canary'", "node.ssh_keys: is not an SSH public key"},
		{"node.ssh_keys = 'private'", "node.ssh_keys: is a private key"},
		{"node.ssh_keys = 'absent.pub'", "node.ssh_keys: cannot read ...absent.pub"},
		{"node.trusted_cas = 'private'", `node.trusted_cas: holds a "PRIVATE KEY"`},
		{"node.trusted_cas = 'short.pem'", "node.trusted_cas: is not PEM, or is cut short"},
		{"node.packages = 'a b'", "node.packages: ...its own entry"},
		{"node.packages = 'openssh-server-'", "node.packages: ...not the name of a package"},
		{"node.packages = '-o'", "node.packages: ...not the name of a package"},
		{"node.sysctls.'../../etc/passwd' = 1", "node.sysctls...: is not the name of a sysctl"},
		{`node.sysctls.vm.a = "1\nvm.b = 2"`, "node.sysctls.vm.a: holds a line break"},
		{"node.sysctls = { 'vm.a' = 1, vm.a = 2 }", "node.sysctls...: is set twice"},
		{"node.sysctls.net.ipv4.ip_forward = 0", "node.sysctls.net.ipv4.ip_forward: pods' traffic"},
		{"node.sysctls.net.ipv4.conf.all.forwarding = 0", "node.sysctls.net.ipv4.conf.all.forwarding: pods' traffic"},
		{"node.commands = [[]]", "node.commands[0]: names no program"},
		{"node.commands = ['a', 'a']", "node.commands[1]: is listed twice"},
		{"node.files = ['/a']", "node.files[0]: must be a table"},
		{file("mode = '644'"), "node.files[0].content: this key is required"},
		{file("content = '', mode = 644"), "node.files[0].mode: ...in octal"},
		{file("content = '', mode = '4755'"), "node.files[0].mode: is not a file's permissions"},
		{file("content = '', source = 'private'"), "node.files[0].source: cannot stand beside content"},
		{file("source = 'big'"), "node.files[0].source: ...limit of 1 MiB"},
		{file("content = '' }, { path = '/a/b', content = ''"), "node.files[1].path: the file /a is given already"},
		{at("etc/a"), "node.files[0].path: ...not the whole path"},
		{at("/etc/x/../slipway/relay.json"), "node.files[0].path: ...not the whole path"},
		{at("/etc/slipway/relay.json"), "node.files[0].path: Slipway relies on"},
		{at("/etc/slipway-host"), "node.files[0].path: Slipway relies on"},
		{at("/etc/kubernetes/pki/ca.key"), "node.files[0].path: Slipway relies on"},
		{at("/home/admin/.ssh/authorized_keys"), "node.files[0].path: could shut Slipway out"},
		{at("/etc/containerd/certs.d/a.test/hosts.toml") + "\nregistries.'a.test'.plain_http = true", "node.files[0].content: Slipway writes this file"},
		{"node.units = 'app'", "node.units: ...with its type"},
		{"node.units = 'kubelet.service'", "node.units: Slipway runs this unit itself"},
		{"node.units = [{ name = 'a.service', content = '' }]", "node.units[0].content: is empty"},
		{"node.units = [{ name = 'a.service', restart_on = '/a' }]", "node.units[0].restart_on: ...not among the files"},
		{"kubeadm.api_server.args.audit-policy-file = '/a'\nworkers.w." + at("/a"), "kubeadm.api_server.args.audit-policy-file: the pod would not see /a"},
		{"kubeadm.api_server.args.audit-log-path = '/audit.log'", "kubeadm.api_server.args.audit-log-path: ...not in a folder"},
		{"kubeadm.api_server.args.kubelet-preferred-address-types = 'Hostname'\nproxy.url = 'http://p'", "kubeadm.api_server.args...through the proxy"},
		{"proxy.url = 'http://me:canary $(x)@proxy.test'", "proxy.url: ...percent-encode"},
		{"proxy.url = 'http://me:12/canary@proxy.test'", "proxy.url: ...percent-encode"},
		{"proxy.url = 'me:canary@proxy.test'", "proxy.url: is not an http or https URL"},
		{`proxy.url = 'http://a"b'`, "proxy.url: names no host"},
		{"proxy = { url = 'http://me:canary@p', user = 'a', password = 'canary' }", "proxy.url: holds a login, and so do"},
		{"proxy = { url = 'http://p', password = 'canary' }", "proxy.user: this key is required"},
		{"proxy = { url = 'http://p', user = 'me:canary', password = 'b' }", `proxy.user: has a ":"`},
		{"proxy = { user = 'me', password = 'canary' }", "proxy.url: this key is required"},
		{"registries.docker.io.mirrors = 'https://a.test'", "registries.docker: ...needs quotes"},
		{"registries.'https://a.test'.plain_http = true", "registries...: ...with no scheme"},
		{"registries.'index.docker.io'.mirrors = []", `registries...: ...write "docker.io"`},
		{"registries.'a.test'.mirrors = 'b.test'", "registries...mirrors: is not an http or https URL"},
		{"registries.'a.test'.mirrors = 'https://me:canary@b.test'", "registries...mirrors: holds a user name or password"},
		{"registries.'a.test' = { user = 'me', password = '' }", "registries...password: is empty"},
	} {
		_, err := loadAt(t, "cluster.toml", head+c[0])
		if expect(t, err, "3: "+c[1]); strings.Contains(fmt.Sprint(err), "canary") {
			t.Errorf("a secret is in %v", err)
		}
	}
}
