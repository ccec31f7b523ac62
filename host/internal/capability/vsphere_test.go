//go:build conformance

package capability

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vmware/govmomi/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vim25/soap"

	"github.com/slipway/slipway/abi"
)

const (
	vcPassword = `Pa55<&"word`
	vcTagging  = "/rest/com/vmware/cis/tagging"
)

// vcsim is govmomi's simulator, behind a proxy that notes sessions and can make it forget them.
type vcsim struct {
	*simulator.Server
	model *simulator.Model

	mu       sync.Mutex
	sessions []string
	ended    int
}

func newVCSim(t *testing.T) (*vcsim, Config) {
	config := vsphereConfig(t)
	v := &vcsim{model: simulator.VPX()}
	must(t, v.model.Create())
	t.Cleanup(v.model.Remove)
	v.model.Service.TLS, v.model.Service.RegisterEndpoints = new(tls.Config), true
	v.model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword("me@vsphere.local", vcPassword)}
	v.Server = v.model.Service.NewServer()
	t.Cleanup(v.Close)
	t.Setenv("GOVC_URL", v.URL.String())
	return v, config
}

// watch returns the proxy's URL.
func (v *vcsim) watch(t *testing.T) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: v.URL.Host})
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	proxy.ModifyResponse = func(resp *http.Response) error {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, cookie := range resp.Cookies() {
			v.sessions = append(v.sessions, cookie.Value)
		}
		return nil
	}
	return listen(t, func(w http.ResponseWriter, r *http.Request) {
		v.mu.Lock()
		for _, old := range v.sessions[:v.ended] {
			for _, values := range r.Header {
				values[0] = strings.ReplaceAll(values[0], old, "ended")
			}
		}
		v.mu.Unlock()
		proxy.ServeHTTP(w, r)
	})
}

func (v *vcsim) endSessions() (made int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ended = len(v.sessions)
	return v.ended
}

func TestConformanceVSphereSessions(t *testing.T) {
	v, config := newVCSim(t)
	var trace bytes.Buffer
	proxy := v.watch(t)
	config.Endpoints, config.Trace = map[string]string{"api": proxy}, &trace
	s := newSet(t, config)
	folder := soapCall("CreateFolder", "Folder", "group-d1", "<name>mine</name>")
	for i, c := range []struct {
		line, body, want string
		sessions         int
	}{
		{"POST /sdk", retrieve("Folder", "group-d1", "name"), "Datacenters", 1},
		{"POST /sdk", retrieve("Folder", "group-d1", "name"), "Datacenters", 2},
		{"POST /sdk", folder, "CreateFolderResponse", 3},
		{"GET " + vcTagging + "/category", "", "{", 4},
		{"GET " + vcTagging + "/category", "", "{", 5},
	} {
		head, got, err := do(t, s.Begin("create"), c.line, c.body)
		if made := v.endSessions(); err != nil || head.Status != 200 || !strings.Contains(got, c.want) || made != c.sessions || len(head.Account) != 36 {
			t.Errorf("step %d: %+v after %d logins, %v: %s", i, head, made, err, got)
		}
	}
	call := s.Begin("create")
	if head, got, err := do(t, call, "POST /sdk", folder); head.Status != 500 || !strings.Contains(got, "DuplicateName") || !hadNoEffect(call) {
		t.Errorf("a second folder: %s, %v", got, err)
	}
	_, _, err := ask(t, s, "observe", "GET", vcTagging+"/category")
	must(t, err)
	for _, secret := range append(v.sessions, "Pa55") {
		if strings.Contains(trace.String(), secret) {
			t.Errorf("the trace holds %s", secret)
		}
	}

	alive := func() (n int) {
		for _, req := range []struct{ method, path, body, header, value string }{
			{"POST", "/sdk", soapCall("CurrentTime", "ServiceInstance", "ServiceInstance", ""), "Cookie", "vmware_soap_session=" + v.sessions[5]},
			{"GET", vcTagging + "/category", "", "vmware-api-session-id", v.sessions[6]},
		} {
			r, err := http.NewRequestWithContext(t.Context(), req.method, proxy+req.path, strings.NewReader(req.body))
			must(t, err)
			r.Header.Set(req.header, req.value)
			resp, err := http.DefaultClient.Do(r)
			must(t, err)
			if must(t, resp.Body.Close()); resp.StatusCode == http.StatusOK {
				n++
			}
		}
		return n
	}
	before := alive()
	if s.Close(); before != 2 || alive() != 0 {
		t.Errorf("%d sessions lived, and %d outlive the run", before, alive())
	}
}

func TestConformanceVSphereReadsAndWrites(t *testing.T) {
	v, config := newVCSim(t)
	t.Setenv("GOVC_INSECURE", "1")
	s := newSet(t, config)
	const association = "POST " + vcTagging + "/tag-association?"
	for _, c := range []struct{ line, body, want string }{
		{"POST /sdk", soapCall("CreateFolder", "Folder", "group-d1", "<name>a</name>"), "writes are allowed only"},
		{"POST /sdk", soapCall("FindChild", "SearchIndex", "SearchIndex", ""), "no rule"},
		{"POST /sdk", soapCall("AcquireTicket", "VirtualMachine", "vm-1", ""), "credential"},
		{"GET /sdk/vim25/8.0.1.0/SessionManager/SessionManager/sessionList", "", `POST to "/sdk"`},
		{association + "~action=attach", "{}", "writes are allowed only"},
		{association + "~action=list-attached-tags&~action=attach", "{}", "writes are allowed only"},
		{"POST " + vcTagging + "/category?~action=list-attached-tags", "{}", "writes are allowed only"},
		{"POST /rest/com/vmware/cis/session", "", "credential"},
		{"POST /api", "{}", "credential"},
		{"POST /api/vcenter/vm/vm-1/console/tickets", "{}", "credential"},
	} {
		_, _, err := do(t, s.Begin("observe"), c.line, c.body)
		wantBreach(t, err, c.want)
	}
	if head, got, err := do(t, s.Begin("observe"), association+"~action=list-attached-tags", `{"object_id": {"id": "group-d1", "type": "Folder"}}`); head.Status != 200 {
		t.Errorf("%s, %v", got, err)
	}

	vm := v.model.Map().Any("VirtualMachine").Reference().Value
	option := func(key, value string) string {
		return fmt.Sprintf(`<extraConfig><key>%s</key><value xmlns:xsd="http://www.w3.org/2001/XMLSchema" xsi:type="xsd:string">%s</value></extraConfig>`, key, value)
	}
	_, _, err := do(t, s.Begin("update"), "POST /sdk", soapCall("ReconfigVM_Task", "VirtualMachine", vm,
		"<spec>"+option("guestinfo.userdata", "the-host-key")+option("guestinfo.userdata.encoding", "base64")+option("note", "Pa55&lt;&amp;&quot;word")+"</spec>"))
	must(t, err)
	var got string
	for !strings.Contains(got, "base64") { // until the task has run
		_, got, err = do(t, s.Begin("observe"), "POST /sdk", retrieve("VirtualMachine", vm, "config.extraConfig"))
		must(t, err)
	}
	if strings.Contains(got, "the-host-key") || strings.Contains(got, "Pa55") {
		t.Errorf("the reply is %s", got)
	}
}

func TestConformanceVSphereTrustAndParts(t *testing.T) {
	v, config := newVCSim(t)
	login := func() (*Set, error) {
		s := newSet(t, config)
		_, _, err := do(t, s.Begin("observe"), "POST /sdk", retrieve("Folder", "group-d1", "name"))
		return s, err
	}
	wantParts := func(want map[abi.SecretPart]string) {
		t.Helper()
		s, err := login()
		must(t, err)
		for part, value := range want {
			if got, err := s.Secret(t.Context(), abi.SecretRef{Credential: "login", Part: part}); got != value || err != nil {
				t.Errorf("%s is %q, %v; want %q", part, got, err, value)
			}
		}
	}
	_, err := login()
	wantUnready(t, err, "certificate", "GOVC_TLS_CA_CERTS")

	known := filepath.Join(t.TempDir(), "known_hosts")
	t.Setenv("GOVC_TLS_KNOWN_HOSTS", known)
	writeFile(t, known, v.URL.Host+" 00:11\n")
	_, err = login()
	wantUnready(t, err, "its thumbprint is not the one", "")
	for _, thumbprint := range []string{soap.ThumbprintSHA1(v.Certificate()), soap.ThumbprintSHA256(v.Certificate())} {
		writeFile(t, known, v.URL.Host+" "+thumbprint+"\nother.example 00:11\n")
		wantParts(map[abi.SecretPart]string{abi.PartThumbprint: soap.ThumbprintSHA1(v.Certificate()), abi.PartInsecure: "false", abi.PartCA: ""})
	}
	t.Setenv("GOVC_TLS_KNOWN_HOSTS", "")

	t.Setenv("VSPHERE_ALLOW_UNVERIFIED_SSL", "true")
	wantParts(map[abi.SecretPart]string{abi.PartInsecure: "true", abi.PartThumbprint: ""})

	ca, err := v.CertificateFile()
	must(t, err)
	t.Setenv("GOVC_URL", "")
	t.Setenv("VSPHERE_USER", "me@vsphere.local")
	t.Setenv("GOVC_PASSWORD", writeFile(t, filepath.Join(t.TempDir(), "password"), vcPassword+"\n"))
	config.Cloud["server"], config.Cloud["ca_file"], config.Files = jsonText(v.URL.Host), jsonText("ca"), map[string]string{"ca": ca}
	wantParts(map[abi.SecretPart]string{
		abi.PartServer: "127.0.0.1", abi.PartPort: v.URL.Port(), abi.PartUserID: "me@vsphere.local", abi.PartPassword: vcPassword, abi.PartInsecure: "false",
	})

	config.Cloud["password_file"], config.SecretFiles = jsonText("p"), map[string]string{"p": writeFile(t, filepath.Join(t.TempDir(), "password"), "wrong")}
	_, err = login()
	wantUnready(t, err, "Login failure", "the password")
}
