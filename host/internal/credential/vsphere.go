package credential

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/abi"
)

const (
	soapCookie = "vmware_soap_session"
	restHeader = "Vmware-Api-Session-Id"
	// logoutLimit keeps a vCenter that has gone from holding up the end of a run.
	logoutLimit = 3 * time.Second
)

// vsphere is [abi.SchemeVSphere]. Its two APIs have a session each.
type vsphere struct {
	declared abi.Credential
	found    func(...string)
	open     func() (*vcenter, error)

	content held[serviceContent]
	soap    held[string]
	rest    held[restSession]
}

func newVSphere(declared abi.Credential, options Options) Credential {
	return &vsphere{declared: declared, found: options.Found, open: sync.OnceValues(func() (*vcenter, error) {
		s, err := findVSphereSettings(declared, options)
		if err != nil {
			return nil, err
		}
		return &vcenter{s, options.Client(s.tls)}, nil
	})}
}

// greet needs no login.
func (v *vsphere) greet(ctx context.Context) (*vcenter, *serviceContent, error) {
	server, err := v.open()
	if err != nil {
		return nil, nil, err
	}
	content, err := v.content.get(ctx, func() (*serviceContent, *abi.Error) { return server.serviceContent(ctx) })
	return server, content, err
}

// Route implements [Router].
func (v *vsphere) Route(ctx context.Context, _ []string) (Route, error) {
	server, content, err := v.greet(ctx)
	if err != nil {
		return Route{}, err
	}
	return Route{URL: server.base, Source: "the vCenter's address", TLS: server.tls, Account: content.InstanceUUID}, nil
}

func (v *vsphere) cookie(ctx context.Context) (*string, *serviceContent, error) {
	server, content, err := v.greet(ctx)
	if err != nil {
		return nil, nil, err
	}
	cookie, err := v.soap.get(ctx, func() (*string, *abi.Error) { return server.logInSOAP(ctx, content, v.found) })
	return cookie, content, err
}

// Find logs in for SOAP, so that a wrong password is tried once and not once for each API.
func (v *vsphere) Find(ctx context.Context) error {
	_, _, err := v.cookie(ctx)
	return err
}

// Authorize takes a request for SOAP if the scope has a service, which is then its namespace.
func (v *vsphere) Authorize(ctx context.Context, req *http.Request, _ []byte, scope abi.Signing) (string, error) {
	cookie, content, err := v.cookie(ctx)
	if err != nil {
		return "", err
	}
	if scope.Service != "" {
		req.Header.Set("Cookie", *cookie)
		req.Header.Set("SOAPAction", cmp.Or(req.Header.Get("SOAPAction"), scope.Service+"/"+content.Version))
		return "", nil
	}
	server, _ := v.open() // it has given the cookie
	session, err := v.rest.get(ctx, func() (*restSession, *abi.Error) { return server.logInREST(ctx, v.found) })
	if err == nil {
		req.Header.Set(restHeader, session.id)
	}
	return "", err
}

// Lapsed implements [Session].
func (v *vsphere) Lapsed(refused *http.Request) {
	v.soap.drop(func(cookie *string) bool { return *cookie == refused.Header.Get("Cookie") })
	v.rest.drop(func(session *restSession) bool { return session.id == refused.Header.Get(restHeader) })
}

// Close implements [Closer]. A vCenter has room for only so many sessions, and keeps an idle one for long.
func (v *vsphere) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), logoutLimit)
	defer cancel()
	var both sync.WaitGroup
	v.soap.drop(func(cookie *string) bool {
		both.Go(func() {
			server, content, _ := v.greet(ctx) // they have given the cookie
			server.logOutSOAP(ctx, content, *cookie)
		})
		return true
	})
	v.rest.drop(func(session *restSession) bool {
		server, _ := v.open()
		both.Go(func() { server.logOutREST(ctx, session) })
		return true
	})
	both.Wait()
}

func (v *vsphere) Part(ctx context.Context, part abi.SecretPart) (string, error) {
	server, err := v.open()
	if err != nil {
		return "", err
	}
	if part == abi.PartThumbprint && server.thumbprint != "" {
		// The user's may be SHA-256, which the cluster's controllers do not take.
		_, content, err := v.greet(ctx)
		if err != nil {
			return "", err
		}
		return cmp.Or(content.thumbprint, server.thumbprint), nil
	}
	value, known := map[abi.SecretPart]string{
		abi.PartServer: strings.ToLower(server.server.Hostname()), abi.PartPort: portOf(server.server),
		abi.PartUserID: server.user, abi.PartPassword: server.password,
		abi.PartCA: server.ca, abi.PartThumbprint: "", abi.PartInsecure: strconv.FormatBool(server.insecure),
	}[part]
	if !known {
		return "", noSuchPart(v.declared, part)
	}
	return value, nil
}
