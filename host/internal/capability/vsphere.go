package capability

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/redact"
)

// vim is what the host knows of vSphere's SOAP methods.
var vim = actions{
	name: regexp.MustCompile(`^[A-Z][A-Za-z0-9]{1,127}(_Task)?$`),
	reads: []string{
		"RetrieveServiceContent", "RetrieveProperties", "RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "CancelRetrievePropertiesEx", "CurrentTime",
		"FindBy*", "FindAllBy*", "FindChild", "HasPrivilegeOnEntit*", "HasUserPrivilegeOnEntities", "FetchUserPrivilegeOnEntities",
		"QueryConfigOption*", "QueryConfigTarget", "QueryVirtualDiskUuid", "RecommendDatastores", "PlaceVm", "CheckClone_Task",
		"SearchDatastore_Task", "SearchDatastoreSubFolders_Task", "ListVStorageObject", "RetrieveVStorageObject", "RetrieveVStorageObjectAssociations",
		"CnsQueryVolume", "CnsQueryAllVolume",
	},
	closed: []string{
		"Login*", "Logout", "Acquire*", "CloneSession", "ImpersonateUser", "SessionIsActive", "QueryEvents", "CreateCollectorForEvents", "TerminateSession",
		"CreateUser", "UpdateUser", "ChangePassword", "RegisterExtension", "UpdateExtension", "SetExtensionCertificate", "SetPublicKey", "UpdateServiceMessage",
		// These hand out a ticket for a disk, a log or a key.
		"Export*", "ImportVApp", "HttpNfcLease*", "GenerateLogBundles_Task", "BrowseDiagnosticLog", "GenerateKey", "RetrieveClientCert", "RetrieveSelfSignedClientCert",
		// The replies of these hold passwords, or what is on a machine's screen.
		"GetCustomizationSpec", "CustomizationSpecItemToXml", "QueryOptions", "CreateScreenshot_Task", "RetrieveHostCustomizations*",
		// These call another method, or type into a machine.
		"CreateScheduledTask", "CreateObjectScheduledTask", "ReconfigureScheduledTask", "CreateAlarm", "ReconfigureAlarm", "ExecuteSoap", "PutUsbScanCodes",
		"*InGuest", "*FromGuest", "*ToGuest", "AddGuestAlias",
	},
}

// vimSessionCalls count as reads, since what they make or change ends with the session.
var vimSessionCalls = []string{
	"CreateContainerView", "CreateListView", "DestroyView",
	"CreateCollectorForTasks", "ReadNextTasks", "ReadPreviousTasks", "RewindCollector", "ResetCollector", "SetCollectorPageSize", "DestroyCollector",
}

// soapServices are the namespaces of the paths that serve SOAP.
var soapServices = map[string]string{"sdk": "urn:vim25", "vsanHealth": "urn:vsan"}

var soapVersion = regexp.MustCompile(`^"?urn:(vim25|vsan)/[\w. ]+"?$`)

func checkVSphereRule(rule abi.Rule) error {
	switch {
	case len(rule.Actions) > 0:
		return vim.checkRule(rule)
	case rule.Read:
		return errors.New("the host knows by itself which requests are reads")
	case !strings.HasPrefix(rule.Path, "/api/") && !strings.HasPrefix(rule.Path, "/rest/"):
		return errors.New(`it needs actions, or a path that starts with "/api/" or "/rest/"`)
	}
	return checkRule(rule)
}

// allowSOAP classes a request by the bytes that will be sent.
func (e *endpoint) allowSOAP(r *request, path []string, level access) error {
	if r.method != http.MethodPost || len(path) != 1 || r.url.RawQuery != "" || r.url.ForceQuery {
		return fmt.Errorf(`it must be a POST to "/%s", with no query`, path[0])
	}
	if err := onlyHeaders(r, "Soapaction"); err != nil {
		return err
	}
	if version := r.header.Get("SOAPAction"); version != "" && !soapVersion.MatchString(version) {
		return errors.New(`its SOAPAction must be like "urn:vim25/8.0"`)
	}
	r.header.Set("Content-Type", `text/xml; charset="utf-8"`)
	action, err := readEnvelope(r.body)
	if err == nil {
		err = vim.permit(action)
	}
	if err != nil {
		return err
	}
	r.signing.Service, r.stateful = soapServices[path[0]], listed(vimSessionCalls, action)
	return e.useAction(r, action, r.stateful || listed(vim.reads, action), level)
}

var (
	// restOpen are the parts of the REST API that a plugin may reach. /api itself takes any call, as JSON-RPC.
	restOpen = regexp.MustCompile(`^(api|rest|rest/com/vmware)/(cis/tagging|content/library|` +
		`vcenter/(vm|vm-template|ovf|folder|datacenter|cluster|host|datastore|network|resource-pool|storage))(/|$)`)
	restClosed = regexp.MustCompile(`(?i)/(console|guest/(customization|filesystem|processes|environment)|download-session|update-session)|;`)
	// restReads are the POSTs that change nothing.
	restReads = regexp.MustCompile(`^(?:api|rest/com/vmware)/(?:` +
		`cis/tagging/tag-association(?:/[^/?]+)?\?list-attach(?:ed-tags|ed-objects|ed-tags-on-objects|ed-objects-on-tags|able-tags)|` +
		`cis/tagging/tag(?:/id:[^/?]+)?\?list-(?:tags-for-category|used-tags)|` +
		`content/library(?:/item)?\?find)$`)
)

func screenVSphereREST(r *request, path []string) error {
	whole := strings.Join(path, "/")
	if !restOpen.MatchString(whole) || restClosed.MatchString(whole) {
		return errMints
	}
	// Under /rest a query can stand in for the method.
	for name := range r.url.Query() {
		if word := strings.ToLower(strings.TrimLeft(name, "~")); word == "method" || word == "action" && r.method != http.MethodPost {
			return fmt.Errorf("its query may not override the method with %.63q", name)
		}
	}
	key := "action="
	if path[0] == "rest" {
		key = "~action="
	}
	// Any other spelling of the query is a write.
	action, named := strings.CutPrefix(strings.Replace(r.url.RawQuery, "%7E", "~", 1), key)
	r.knownRead = named && r.method == http.MethodPost && restReads.MatchString(whole+"?"+action)
	return onlyHeaders(r)
}

// idleFaults are raised before a method has done anything. After any other its outcome is unknown.
var idleFaults = []string{
	"NotAuthenticated", "NoPermission", "InvalidRequest", "InvalidType", "MethodNotFound", "MethodDisabled", "ManagedObjectNotFound",
	"InvalidArgument", "InvalidProperty", "InvalidName", "DuplicateName", "AlreadyExists", "NotFound", "NotSupported", "NotImplemented",
	"InvalidState", "InvalidPowerState", "TaskInProgress", "InvalidDatastore", "InvalidFolder", "RestrictedVersion",
}

var (
	// To a session that has ended, the property collector answers 200, with this in place of each property.
	missingLogin = regexp.MustCompile(`<missingSet\b[^>]*>\s*<path>[^<]*</path>\s*<fault\b[^>]*>\s*<fault\b[^>]*type="NotAuthenticated"`)
	guestSecret  = regexp.MustCompile(`(?i)(<key>guestinfo\.[^<]*(?:userdata|vendordata|config\.data|ovfEnv|password)</key>\s*<value\b[^>/]*(?:/[^>][^>/]*)*>)[^<]+`)
)

func reviewVSphere(r *request, got *reply, body []byte) ([]byte, error) {
	if r.action == "" {
		return body, nil
	}
	if got.Status == http.StatusInternalServerError {
		fault := faultOf(body)
		got.idle, got.lapsed = slices.Contains(idleFaults, fault), fault == "NotAuthenticated"
	} else if !r.write && missingLogin.Match(body) {
		got.lapsed = true
	}
	return guestSecret.ReplaceAll(body, []byte("${1}"+redact.Mask)), nil
}

// faultOf returns the type of a SOAP fault's detail, if there is one.
func faultOf(body []byte) string {
	var reply struct {
		Detail struct {
			Fault struct {
				XMLName xml.Name
				Type    string `xml:"type,attr"`
			} `xml:",any"`
		} `xml:"Body>Fault>detail"`
	}
	if xml.Unmarshal(body, &reply) != nil {
		return ""
	}
	fault := reply.Detail.Fault
	return cmp.Or(fault.Type[strings.LastIndexByte(fault.Type, ':')+1:], strings.TrimSuffix(fault.XMLName.Local, "Fault"))
}
