package capability

import (
	"fmt"
	"net/http"
	"strings"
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
	for body, want := range map[string]string{
		"":                                   "well-formed",
		envelope(""):                         "well-formed",
		envelope(call)[:200]:                 "well-formed",
		envelope(call + call):                "one plain method",
		envelope(call) + envelope(call):      "one plain method",
		envelope("</s:Body><s:Body>" + call): "one plain method",
		strings.Replace(envelope(call), "<s:Body>", "<s:Header/><s:Body>", 1):      "one plain method",
		envelope(`<CurrentTime xmlns="urn:vim25" xsi:type="AcquireCloneTicket"/>`): "one plain method",
		envelope(`<CurrentTime xmlns="urn:internalvim25"/>`):                       "one plain method",
		envelope("<![CDATA[<Login/>]]>" + call):                                    "text outside",
		envelope("<!-- <Login/> -->" + call):                                       "no comment",
		`<!DOCTYPE a>` + envelope(call):                                            "no comment",
		`<?xml version="1.0" encoding="UTF-7"?>` + envelope(call):                  "well-formed",
		"\xff\xfe" + envelope(call):                                                "not UTF-8",
		retrieve("SessionManager", "x", "name"):                                    "credential",
		retrieve("Folder", "Session<![CDATA[Man]]>&#97;ger", "name"):               "credential",
		retrieve("ServiceInstance", "ServiceInstance", "content.sessionManager"):   "credential",
		retrieve("ManagedObject", "x", `sessionList["a"]`):                         "credential",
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
