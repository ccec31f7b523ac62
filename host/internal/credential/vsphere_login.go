package credential

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/slipway/slipway/abi"
)

const (
	maxLoginReply = 1 << 20
	checkAccount  = "check the user, which is written like name@vsphere.local, and the password"
)

// restSessions are where a REST session is made, in the order in which they are tried. The older is
// deprecated, and the newer came with vCenter 7.0 Update 2. A session serves both /rest and /api.
var restSessions = []string{"/rest/com/vmware/cis/session", "/api/session"}

type restSession struct{ id, path string }

// vcenter makes the five calls that sessions need. govmomi would make them too, but it
// registers thousands of types at the start of every command, whatever the cloud.
type vcenter struct {
	*vsphereSettings
	client *http.Client
}

type serviceContent struct {
	Version        string `xml:"about>apiVersion"`
	InstanceUUID   string `xml:"about>instanceUuid"`
	SessionManager string `xml:"sessionManager"`
	// thumbprint is that of the certificate that the server showed.
	thumbprint string
}

type soapCall struct {
	XMLName xml.Name
	This    struct {
		Type  string `xml:"type,attr"`
		Value string `xml:",chardata"`
	} `xml:"_this"`
	User     string `xml:"userName,omitempty"`
	Password string `xml:"password,omitempty"`
}

type soapReply struct {
	Content serviceContent `xml:"Body>RetrieveServiceContentResponse>returnval"`
	Fault   string         `xml:"Body>Fault>faultstring"`
	Detail  struct {
		XML string `xml:",innerxml"`
	} `xml:"Body>Fault>detail"`
}

// answer is a reply that has been read and closed.
type answer struct {
	*http.Response
	body []byte
}

func (v *vcenter) failure(mend, format string, args ...any) *abi.Error {
	return &abi.Error{Class: abi.ErrorFatal, Message: "logging in at " + v.base + ": " + fmt.Sprintf(format, args...), Mend: mend}
}

func (v *vcenter) passing(mend, format string, args ...any) *abi.Error {
	failure := v.failure(mend, format, args...)
	failure.Class, failure.RetryAfterMS = abi.ErrorRetry, loginPause.Milliseconds()
	return failure
}

// send returns any reply but one that tells of an outage. A SOAP fault is a 500.
func (v *vcenter) send(ctx context.Context, method, path string, header http.Header, body []byte) (*answer, *abi.Error) {
	req, err := http.NewRequestWithContext(ctx, method, v.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, v.failure("correct the vCenter's address", "%v", err)
	}
	req.Header = header
	req.Header.Set("User-Agent", "slipway")
	resp, err := v.client.Do(req)
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxLoginReply))
		_ = resp.Body.Close() // it has been read
	}
	if closed := Refusal(err); closed != nil {
		return nil, v.failure(closed.Mend, "%s", closed.Message)
	} else if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, v.failure("name the vCenter's CA in GOVC_TLS_CA_CERTS, or its thumbprint in GOVC_TLS_KNOWN_HOSTS", "%v", untrusted)
	} else if err != nil {
		return nil, v.passing("check the vCenter's address", "%v", err)
	}
	if status := resp.StatusCode; status > http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return nil, v.passing("", "status %d", status)
	}
	return &answer{resp, body}, nil
}

func (v *vcenter) call(ctx context.Context, method, kind, object string, header http.Header) (*answer, *soapReply, *abi.Error) {
	call := soapCall{XMLName: xml.Name{Space: "urn:vim25", Local: method}}
	call.This.Type, call.This.Value = kind, object
	if method == "Login" {
		call.User, call.Password = v.user, v.password
	}
	inner, _ := xml.Marshal(call) // strings cannot fail
	header.Set("Content-Type", `text/xml; charset="utf-8"`)
	resp, failure := v.send(ctx, http.MethodPost, "/sdk", header,
		fmt.Appendf(nil, `%s<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>%s</Body></Envelope>`, xml.Header, inner))
	if failure != nil {
		return nil, nil, failure
	}
	reply := new(soapReply)
	malformed := xml.Unmarshal(resp.body, reply) != nil
	switch detail := reply.Detail.XML; {
	case strings.Contains(detail, "InvalidLogin"):
		return nil, nil, v.failure(checkAccount, "%.300s", cmp.Or(reply.Fault, "the login is refused"))
	case strings.Contains(detail, "NoPermission"):
		return nil, nil, v.failure("give the user a role in this vCenter", "%.300s", cmp.Or(reply.Fault, "the user has no permission"))
	case resp.StatusCode == http.StatusInternalServerError:
		return nil, nil, v.passing("", "%.300s (status 500)", reply.Fault)
	case resp.StatusCode != http.StatusOK || malformed:
		return nil, nil, v.stranger(resp)
	}
	return resp, reply, nil
}

// stranger quotes nothing, since a reply may quote the request.
func (v *vcenter) stranger(resp *answer) *abi.Error {
	return v.failure("correct the vCenter's address", "%s does not answer as a vCenter does (status %d)", resp.Request.URL.Path, resp.StatusCode)
}

func (v *vcenter) serviceContent(ctx context.Context) (*serviceContent, *abi.Error) {
	// To a client that names no version, a vCenter speaks one that has no instance UUID.
	resp, reply, failure := v.call(ctx, "RetrieveServiceContent", "ServiceInstance", "ServiceInstance", http.Header{"Soapaction": {"urn:vim25/6.7"}})
	if failure != nil {
		return nil, failure
	}
	if reply.Content.SessionManager == "" || reply.Content.Version == "" {
		return nil, v.stranger(resp)
	}
	if resp.TLS != nil {
		reply.Content.thumbprint = sha1Thumbprint(resp.TLS.PeerCertificates[0])
	}
	return &reply.Content, nil
}

func (c *serviceContent) header() http.Header {
	return http.Header{"Soapaction": {"urn:vim25/" + c.Version}}
}

// logInSOAP returns the value of a Cookie header.
func (v *vcenter) logInSOAP(ctx context.Context, content *serviceContent, found func(...string)) (*string, *abi.Error) {
	resp, _, failure := v.call(ctx, "Login", "SessionManager", content.SessionManager, content.header())
	if failure != nil {
		return nil, failure
	}
	for _, cookie := range resp.Cookies() {
		if cookie.Name == soapCookie && cookie.Value != "" {
			found(cookie.Value)
			return new((&http.Cookie{Name: soapCookie, Value: cookie.Value, Quoted: cookie.Quoted}).String()), nil
		}
	}
	return nil, v.stranger(resp)
}

func (v *vcenter) logInREST(ctx context.Context, found func(...string)) (*restSession, *abi.Error) {
	for _, path := range restSessions {
		resp, failure := v.send(ctx, http.MethodPost, path, http.Header{"Authorization": {"Basic " + v.basic()}}, nil)
		var id struct{ Value string }
		switch {
		case failure != nil:
			return nil, failure
		case resp.StatusCode == http.StatusNotFound:
			continue
		case resp.StatusCode == http.StatusUnauthorized, resp.StatusCode == http.StatusForbidden:
			return nil, v.failure(checkAccount, "its REST API refuses the login (status %d)", resp.StatusCode)
		case resp.StatusCode == http.StatusInternalServerError:
			return nil, v.passing("", "status 500")
		case resp.StatusCode/100 != 2 || json.Unmarshal(resp.body, &id) != nil && json.Unmarshal(resp.body, &id.Value) != nil || id.Value == "":
			return nil, v.stranger(resp)
		}
		found(id.Value)
		return &restSession{id.Value, path}, nil
	}
	return nil, v.failure("use a vCenter, and not an ESXi host", "it has no REST API")
}

// A session that these two fail to end expires by itself.

func (v *vcenter) logOutSOAP(ctx context.Context, content *serviceContent, cookie string) {
	header := content.header()
	header.Set("Cookie", cookie)
	_, _, _ = v.call(ctx, "Logout", "SessionManager", content.SessionManager, header)
}

func (v *vcenter) logOutREST(ctx context.Context, session *restSession) {
	_, _ = v.send(ctx, http.MethodDelete, session.path, http.Header{restHeader: {session.id}}, nil)
}
