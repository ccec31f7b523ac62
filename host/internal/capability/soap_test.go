package capability

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/abi"
)

func envelope(inner string) string {
	return `<s:Envelope xmlns:s="` + soapNamespace + `" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><s:Body>` + inner + `</s:Body></s:Envelope>`
}

func soapCall(method, kind, id, arguments string) string {
	return envelope(fmt.Sprintf(`<%s xmlns="urn:vim25"><_this type=%q>%s</_this>%s</%[1]s>`, method, kind, id, arguments))
}

func retrieve(kind, id, path string) string {
	return soapCall("RetrievePropertiesEx", "PropertyCollector", "propertyCollector", fmt.Sprintf(
		`<specSet><propSet><type>%s</type><pathSet>%s</pathSet></propSet><objectSet><obj type=%[1]q>%[3]s</obj></objectSet></specSet><options/>`, kind, path, id))
}

func vsphereConfig(t *testing.T) Config {
	return schemeConfig(t, abi.Credential{Scheme: abi.SchemeVSphere, ServerKey: "server", FileKey: "password_file", CAKey: "ca_file"}, abi.CatalogVCenter,
		abi.Rule{Actions: []string{"RetrievePropertiesEx", "CurrentTime", "CreateFolder", "ReconfigVM_Task"}},
		abi.Rule{Methods: methods, Path: "/rest/**"}, abi.Rule{Methods: methods, Path: "/api/**"})
}

func TestSOAPEnvelopesHaveOneReading(t *testing.T) {
	const call = `<CurrentTime xmlns="urn:vim25"><_this type="ServiceInstance">ServiceInstance</_this></CurrentTime>`
	if method, err := readEnvelope([]byte(`<?xml version="1.0" encoding="UTF-8"?>` + "\n" + envelope(call) + "\n")); method != "CurrentTime" {
		t.Errorf("%q, %v", method, err)
	}
	if _, err := readEnvelope([]byte(retrieve("VirtualMachine", "vm-1", `config.extraConfig["guestinfo.metadata"]`))); err != nil {
		t.Errorf("a setting with its key: %v", err)
	}
	for body, want := range map[string]string{
		"":                                   "well-formed",
		envelope(""):                         "well-formed",
		envelope(call)[:200]:                 "well-formed",
		envelope(call + call):                "one plain method",
		envelope(call) + envelope(call):      "one plain method",
		envelope("</s:Body><s:Body>" + call): "one plain method",
		strings.Replace(envelope(call), "<s:Body>", "<s:Header/><s:Body>", 1):                                        "one plain method",
		envelope(`<CurrentTime xmlns="urn:vim25" xsi:type="AcquireCloneTicket"/>`):                                   "one plain method",
		envelope(`<CurrentTime xmlns="urn:internalvim25"/>`):                                                         "one plain method",
		envelope("<![CDATA[<Login/>]]>" + call):                                                                      "text outside",
		envelope("<!-- <Login/> -->" + call):                                                                         "no comment",
		`<!DOCTYPE a>` + envelope(call):                                                                              "no comment",
		`<?xml version="1.0" encoding="UTF-7"?>` + envelope(call):                                                    "well-formed",
		"\xff\xfe" + envelope(call):                                                                                  "not UTF-8",
		retrieve("SessionManager", "x", "name"):                                                                      "credential",
		retrieve("Folder", "Session<![CDATA[Man]]>&#97;ger", "name"):                                                 "credential",
		retrieve("ServiceInstance", "ServiceInstance", "content.sessionManager"):                                     "credential",
		retrieve("ManagedObject", "x", `sessionList["a"]`):                                                           "credential",
		retrieve("VirtualMachine", "vm-1", `config.extraConfig["guestinfo.userdata"].value`):                         "credential",
		retrieve("ManagedObject", "x", "session<a/>List"):                                                            "text in front",
		soapCall("RetrieveProperties", "PropertyCollector", "p", "<selectSet>x<path>sessionList</path></selectSet>"): "text in front",
	} {
		if _, err := readEnvelope([]byte(body)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestVSphereRules(t *testing.T) {
	for _, action := range []string{"Login", "LoginByToken", "AcquireCloneTicket", "AcquireGenericServiceTicket", "CloneSession", "ImpersonateUser", "StartProgramInGuest", "ExportVm"} {
		if err := checkVSphereRule(abi.Rule{Actions: []string{action}}); !strings.Contains(fmt.Sprint(err), "credential") {
			t.Errorf("%s: %v", action, err)
		}
	}
	for _, rule := range []abi.Rule{{Methods: methods, Path: "/**"}, {Methods: []string{"POST"}, Path: "/api/**", Read: true}, {Actions: []string{"CurrentTime"}, Path: "/sdk"}} {
		if checkVSphereRule(rule) == nil {
			t.Errorf("%+v passes", rule)
		}
	}
}

// vsphereSet has a vCenter that takes any login, and leaves all else to handler.
func vsphereSet(t *testing.T, handler http.HandlerFunc) *Set {
	config := vsphereConfig(t)
	config.Manifest.Permissions.Endpoints[0].Rules[0].Actions = []string{"CurrentTime", "ReadNextTasks"}
	t.Setenv("GOVC_URL", strings.Replace(listen(t, func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case strings.HasSuffix(r.URL.Path, "/session"):
			fmt.Fprint(w, `"the-rest-session"`)
		case bytes.Contains(body, []byte("<RetrieveServiceContent")), bytes.Contains(body, []byte("<Log")):
			http.SetCookie(w, &http.Cookie{Name: "vmware_soap_session", Value: "the-soap-session"})
			fmt.Fprint(w, envelope("<RetrieveServiceContentResponse><returnval><about><apiVersion>8.0</apiVersion></about>"+
				"<sessionManager>s</sessionManager></returnval></RetrieveServiceContentResponse>"))
		default:
			handler(w, r)
		}
	}), "//", "//me:pw@", 1))
	return newSet(t, config)
}

func TestVSphereQueriesCannotMakeAWriteOfARead(t *testing.T) {
	s := vsphereSet(t, echoURL)
	const vm, tags = "/rest/vcenter/vm/vm-1", "/rest/com/vmware/cis/tagging/tag/id:t"
	for _, line := range []string{"GET " + vm + "?~method=delete", "GET " + vm + "/power/stop?%7EMethod=post", "GET " + tags + "?~action=delete", "GET /api/vcenter/vm/vm-1/power?action=stop"} {
		_, _, err := do(t, s.Begin("observe"), line, "")
		wantBreach(t, err, "may not override the method")
	}
	for _, line := range []string{"GET /rest/vcenter/vm?filter.names=action", "POST " + tags + "?~action=list-used-tags"} {
		if _, _, err := do(t, s.Begin("observe"), line, ""); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestVSphereReadsThatMoveOnAreNeitherSharedNorRepeated(t *testing.T) {
	var requests atomic.Int32
	s := vsphereSet(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 4 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, requests.Load())
	})
	ctx := ShareReads(t.Context())
	for i, c := range []struct{ method, want string }{{"CurrentTime", "1"}, {"CurrentTime", "1"}, {"ReadNextTasks", "2"}, {"ReadNextTasks", "3"}, {"ReadNextTasks", ""}} {
		_, got, err := invokeUnder[abi.HTTPResponse](ctx, t, s.Begin("observe"), abi.ImportHTTP,
			abi.HTTPRequest{Endpoint: "api", Method: "POST", URL: "/sdk"}, soapCall(c.method, "Object", "o", ""))
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("step %d: got %q, %v; want %q", i, got, err, c.want)
		}
	}
}

func TestSOAPFaultsThatDidNothing(t *testing.T) {
	for detail, idle := range map[string]bool{
		`<DuplicateNameFault xmlns="urn:vim25" xsi:type="DuplicateName"/>`: true, `<RuntimeFaultFault xsi:type="vim25:NoPermission"/>`: true, `<InvalidNameFault/>`: true,
		`<RuntimeFaultFault xsi:type="SystemError"/>`: false, `<HostCommunicationFault/>`: false, "": false, "<cut": false,
	} {
		got := &reply{HTTPResponse: abi.HTTPResponse{Status: http.StatusInternalServerError}}
		_, err := reviewVSphere(&request{action: "CreateFolder", write: true}, got, []byte(envelope("<s:Fault><detail>"+detail+"</detail></s:Fault>")))
		if err != nil || got.refused() != idle {
			t.Errorf("%s: refused is %v, %v", detail, got.refused(), err)
		}
	}
}

func TestVSphereSettingsThatAreFaulty(t *testing.T) {
	unused := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for _, c := range []struct{ url, key, cause, mend string }{
		{"", "", "tried cloud.server in the cluster file, GOVC_URL and VSPHERE_SERVER", "GOVC_URL"},
		{unused, "", "no vCenter user", "GOVC_USERNAME"},
		{strings.Replace(unused, "//", "//me@", 1), "", "tried cloud.password_file in the cluster file, GOVC_PASSWORD", "GOVC_PASSWORD"},
		{unused + "/ui", "", "GOVC_URL is not the address", "vcenter.example.com"},
		{unused, listen(t, echoURL), "but GOVC_URL is for", "agree"},
		{"", strings.Replace(unused, "//", "//me:pw@", 1), "has a user or a password", "GOVC_USERNAME"},
	} {
		config := vsphereConfig(t)
		t.Setenv("GOVC_URL", c.url)
		config.Cloud["server"] = jsonText(c.key)
		_, _, err := ask(t, newSet(t, config), "observe", "GET", "/api/vcenter/vm")
		wantUnready(t, err, c.cause, c.mend)
	}
}
