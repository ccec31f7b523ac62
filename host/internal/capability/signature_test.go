package capability

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/credential"
)

func signing(field string, ways ...abi.Signature) abi.Credential {
	return abi.Credential{Name: "key", Scheme: abi.SchemeSignature, UserEnv: []string{"ACME_ID"}, Env: []string{"ACME_SECRET"}, ActionField: field, Signatures: ways}
}

var (
	exoscale = abi.Signature{
		Algorithm: abi.HMACSHA256, Message: "{method} {path}\n{body}\n{query_values}\n\n{expires}",
		Header: map[string]string{"Authorization": "EXO2-HMAC-SHA256 credential={id}[,signed-query-args={query_names}],expires={expires},signature={signature}"},
	}
	cloudStack = abi.Signature{Algorithm: abi.HMACSHA1, Message: "{form_lower}", Query: map[string]string{"apiKey": "{id}", "signature": "{signature}"}}
)

// signedSet serves https://api.example/PATH in-process, and echoes each proof. last is what it was sent.
func signedSet(t *testing.T, declared abi.Credential, path string, rules ...abi.Rule) (s *Set, last *http.Request) {
	manifest := manifestOf(abi.Endpoint{URL: "https://api.example" + path, Credential: "key", Rules: rules})
	manifest.Permissions.Credentials = []abi.Credential{declared}
	must(t, credential.Check(declared, nil))
	must(t, CheckEndpoint(manifest, manifest.Permissions.Endpoints[0]))
	s, last = newSet(t, Config{Manifest: manifest}), new(http.Request)
	s.endpoints["api"].transport = service{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		*last = *r
		fmt.Fprint(w, r.Header.Get("Authorization"), r.URL.RawQuery)
	})}
	return s, last
}

// The key, the time and the signatures are those of egoscale's tests.
func TestSignaturesForExoscale(t *testing.T) {
	t.Setenv("ACME_ID", "EXOxxxxxxxxxxxxxxxxxxxxxxxx")
	t.Setenv("ACME_SECRET", strings.Repeat("X", 43))
	synctest.Test(t, func(t *testing.T) {
		s, last := signedSet(t, signing("", exoscale), "/v2")
		time.Sleep(time.Until(time.Date(2076, 12, 31, 23, 50, 0, 0, time.UTC)))
		for url, want := range map[string]string{
			"/zone":             ",expires=3376684800,signature=Ntbq/p0HVmA3Zg1HHY+Lq1vjFGi7HeMrrgXDS5jRNlY=",
			"/zone?k2=v2&k1=v1": ",signed-query-args=k1;k2,expires=3376684800,signature=iqOBz13+44L5j0uJclE8hmUhQQcvtCSoPEOXYK6liqY=",
		} {
			_, echo, err := ask(t, s, "observe", "GET", url)
			if got := last.Header.Get("Authorization"); err != nil || got != "EXO2-HMAC-SHA256 credential=EXOxxxxxxxxxxxxxxxxxxxxxxxx"+want || !strings.Contains(echo, "signature=[redacted]") {
				t.Errorf("%s: sent %s, and the plugin got %s, %v", url, got, echo, err)
			}
		}
	})
}

// The keys and the first signature are those of the example in CloudStack's guide for developers.
func TestSignaturesForCloudStack(t *testing.T) {
	t.Setenv("ACME_ID", "plgWJfZK4gyS3mOMTVmjUVg-X-jlWlnfaUJ9GAbBbf9EdM-kAYMmAiLqzzq1ElZLYq_u38zCm0bewzGUdP66mg")
	t.Setenv("ACME_SECRET", "VDaACYb0LV9eNjTetIOElcVQkvJck_J_QljX_FcHRj87ZKiy0z0ty0ZsYBkoXkY9b7eq1EhwJaw7FF3akA3KBQ")
	s, last := signedSet(t, signing("command", cloudStack), "/client/api", abi.Rule{Actions: []string{"listUsers"}, Read: true}, abi.Rule{Actions: []string{"createTags"}})
	_, echo, err := do(t, s.Begin("observe"), "POST /", "response=json&command=listUsers")
	if err != nil || last.URL.Path != "/client/api" || last.URL.Query().Get("signature") != "TTpdDq/7j/J58XCRHomKoQXEQds=" || strings.Contains(echo, "TTpdDq") {
		t.Errorf("sent %s, and the plugin got %s, %v", last.URL, echo, err)
	}
	if _, _, err := do(t, s.Begin("create"), "POST /", "command=createTags&tags%5B0%5D.key=a"); err != nil {
		t.Error(err)
	}
	for body, want := range map[string]string{
		"command=createTags":                           "writes are allowed only",
		"command=registerUserKeys":                     "no rule",
		"command=listUsers&Command=createTags":         "twice",
		"command=listUsers&APIKEY=other":               "may not have the key",
		"command=listUsers&b%3D1%26command=createTags": "may not have the key",
	} {
		_, _, err := do(t, s.Begin("observe"), "POST /", body)
		wantBreach(t, err, want)
	}
	_, _, err = do(t, s.Begin("observe"), "GET /?command=createTags", "")
	wantBreach(t, err, "must be a POST")
}

// The messages are laid out as in the tests of OCI's SDK for Go.
func TestSignaturesForOCI(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})) + "OCI_API_KEY"
	t.Setenv("ACME_ID", "tenancy/user/20:3b")
	t.Setenv("ACME_SECRET", text)
	const (
		message = "date: {date}\n(request-target): {method_lower} {target}\nhost: {host}"
		proof   = `Signature version="1",headers="date (request-target) host%s",keyId="{id}",algorithm="rsa-sha256",signature="{signature}"`
	)
	declared := signing("", abi.Signature{
		Methods: []string{"POST", "PUT"}, Algorithm: abi.RSASHA256,
		Message: message + "\ncontent-length: {body_length}\ncontent-type: {header:content-type}\nx-content-sha256: {body_sha256}",
		Header:  map[string]string{"Date": "{date}", "X-Content-Sha256": "{body_sha256}", "Authorization": fmt.Sprintf(proof, " content-length content-type x-content-sha256")},
	}, abi.Signature{Algorithm: abi.RSASHA256, Message: message, Header: map[string]string{"Date": "{date}", "Authorization": fmt.Sprintf(proof, "")}})

	synctest.Test(t, func(t *testing.T) {
		s, last := signedSet(t, declared, "/20160918")
		const date = "Sat, 01 Jan 2000 00:00:00 GMT"
		for _, c := range []struct{ line, body, want string }{
			{"GET /instances?ad=Pjwf%3A%20PHX", "", "get /20160918/instances?ad=Pjwf%3A%20PHX\nhost: api.example"},
			{"POST /volumes", "{}", "post /20160918/volumes\nhost: api.example\ncontent-length: 2\ncontent-type: {id}\nx-content-sha256: RBNvo1WzZ4oRRq0W9+hknpT7T8If536DEMBg9hyq/4o="},
		} {
			_, _, err := do(t, s.Begin("create"), c.line, c.body, "content-type", "{id}", "date", "the plugin's")
			must(t, err)
			_, quoted, _ := strings.Cut(last.Header.Get("Authorization"), `keyId="tenancy/user/20:3b",algorithm="rsa-sha256",signature=`)
			signature, _ := base64.StdEncoding.DecodeString(strings.Trim(quoted, `"`))
			sum := sha256.Sum256([]byte("date: " + date + "\n(request-target): " + c.want))
			if err := rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, sum[:], signature); err != nil || last.Header.Get("Date") != date {
				t.Errorf("%s: %v, with %v", c.line, err, last.Header)
			}
		}
		if part, err := s.Secret(t.Context(), abi.SecretRef{Credential: "key", Part: abi.PartPrivateKey}); part != text {
			t.Errorf("the part: %v", err)
		}
	})
	t.Setenv("ACME_SECRET", "no key")
	s, _ := signedSet(t, declared, "")
	_, _, err = ask(t, s, "observe", "GET", "/")
	wantUnready(t, err, "what ACME_SECRET holds is not an RSA private key", "PEM")
}

func TestASignatureFitsOnlyItsOwnRequest(t *testing.T) {
	with := func(message, header string) abi.Signature {
		return abi.Signature{Algorithm: abi.HMACSHA256, Message: message, Header: map[string]string{header: "{signature}"}}
	}
	ownAction := cloudStack
	ownAction.Query = map[string]string{"Command": "registerUserKeys", "signature": "{signature}"}
	for i, c := range []struct {
		declared abi.Credential
		want     string
	}{
		{signing("", with("{body}", "Authorization")), "must start with"},
		{signing("", with("DELETE /v2/instance/1\n{method} {path}\n", "Authorization")), "must start with"},
		{signing("", with("{method} {path}{query_values}\n", "Authorization")), "must start with"},
		{signing("", with("x: {method} {path}\n(request-target): delete /a", "Authorization")), "must start with"},
		{signing("", with("{method} {path}\n{secret}", "Authorization")), "no value"},
		{signing("", with("{method} {path}", "X-Object-Meta-Note")), "cannot go in"},
		{signing("", with("{method} {path}", "X-Forwarded-Signature")), "cannot go in the header"},
		{signing("", abi.Signature{Algorithm: abi.HMACSHA256, Message: "{method} {path}"}), "must hold {signature}"},
		{signing("", cloudStack), "must start with"},
		{signing("command", with("command=registerUserKeys&{form}", "Authorization")), "its message must be"},
		{signing("command", ownAction), "cannot set the parameter"},
		{signing("response", cloudStack), "can only be"},
		{signing(""), "needs signatures"},
	} {
		manifest := manifestOf(abi.Endpoint{URL: "https://api.example", Credential: "key"})
		manifest.Permissions.Credentials = []abi.Credential{c.declared}
		err := credential.Check(c.declared, nil)
		if err == nil {
			err = CheckEndpoint(manifest, manifest.Permissions.Endpoints[0])
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}
