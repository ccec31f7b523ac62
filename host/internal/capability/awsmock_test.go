package capability

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// TestMain keeps on loopback even a request that a fault would send to a real cloud.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		log.Fatalf("a request for %s would have left this machine", r.Host)
	}))
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost"} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

// The mock knows a key of any name, and derives its other parts from that.
func keyID(name string) string        { return "AKIAEXAMPLE" + name }
func secretKey(name string) string    { return "wJalrXUtnFEMI/K7MDENG+" + name }
func sessionToken(name string) string { return "IQoJb3JpZ2luX2Vj//+" + name + "==" }

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\d{8}/(\S+)/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// signatureOf is Signature Version 4 for a request with no query. It shares no code
// with the SDK's signer, which the host uses.
func signatureOf(r *http.Request, body []byte, secret, scope, signedHeaders string) string {
	canonical := []string{r.Method, r.URL.EscapedPath(), ""}
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		canonical = append(canonical, name+":"+value)
	}
	canonical = append(canonical, "", signedHeaders, fmt.Sprintf("%x", sha256.Sum256(body)))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	key := []byte("AWS4" + secret)
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key)
}

// The case is post-x-www-form-urlencoded, of AWS's test suite for the algorithm.
func TestTheVerifierAgreesWithAWS(t *testing.T) {
	r := httptest.NewRequest("POST", "/", nil)
	r.Host, r.Header = "example.amazonaws.com", http.Header{"Content-Type": {formType}, "X-Amz-Date": {"20150830T123600Z"}}
	got := signatureOf(r, []byte("Param1=value1"), "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", "20150830/us-east-1/service/aws4_request", "content-type;host;x-amz-date")
	if got != "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a" {
		t.Errorf("got %s", got)
	}
}

// awsMock is EC2, STS, SSO, a container's agent and the metadata service.
type awsMock struct {
	t         *testing.T
	url, home string

	mu sync.Mutex
	// calls has a line for each request that was accepted.
	calls []string
	// life is how long temporary keys last.
	life time.Duration
}

// newAWSMock gives the test an empty home, and points every AWS setting at the mock.
func newAWSMock(t *testing.T) *awsMock {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	m := &awsMock{t: t, home: t.TempDir(), life: time.Hour}
	m.url = listen(t, m.ServeHTTP)
	m.setenv("HOME=$HOME USERPROFILE=$HOME AWS_CONFIG_FILE=$HOME/config AWS_SHARED_CREDENTIALS_FILE=$HOME/credentials",
		"AWS_ENDPOINT_URL=$URL AWS_EC2_METADATA_SERVICE_ENDPOINT=$URL AWS_EC2_METADATA_DISABLED=true")
	return m
}

func (m *awsMock) expand(text string) string {
	return strings.NewReplacer("$HOME", m.home, "$URL", m.url).Replace(text)
}

// setenv takes words of the form NAME=VALUE.
func (m *awsMock) setenv(words ...string) {
	for word := range strings.FieldsSeq(strings.Join(words, " ")) {
		name, value, _ := strings.Cut(word, "=")
		m.t.Setenv(name, m.expand(value))
	}
}

func (m *awsMock) write(files map[string]string) {
	for name, text := range files {
		writeFile(m.t, filepath.Join(m.home, name), m.expand(text))
	}
}

func (m *awsMock) wantCalls(want ...string) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if got := strings.Join(m.calls, "\n"); got != strings.Join(want, "\n") {
		m.t.Errorf("AWS got:\n%s\nwant:\n%s", got, strings.Join(want, "\n"))
	}
	m.calls = nil
}

func (m *awsMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	action, end := form.Get("Action"), time.Now().Add(m.life).UTC()
	grant := func(call, name, format string, end any) {
		m.calls = append(m.calls, call)
		_, _ = fmt.Fprintf(w, format, keyID(name), secretKey(name), sessionToken(name), end)
	}
	const inJSON = `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Token": %q, "Expiration": %q}`
	inXML := "<R><" + action + "Result><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>" +
		"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></" + action + "Result></R>"
	refuse := func(code string) {
		w.Header().Set("X-Amzn-ErrorType", code)
		w.WriteHeader(http.StatusForbidden)
		if action != "" {
			_, _ = fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>not for you</Message></Error></ErrorResponse>", code)
		}
	}
	switch path := r.URL.Path; {
	case path == "/latest/api/token":
		m.calls = append(m.calls, "metadata")
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		_, _ = io.WriteString(w, "session")
	case path == "/latest/meta-data/iam/security-credentials/":
		_, _ = io.WriteString(w, "node")
	case strings.HasPrefix(path, "/latest/"):
		grant("metadata "+filepath.Base(path), "TEMPNODE", inJSON, end.Format(time.RFC3339))
	case path == "/container":
		grant("container", "TEMPTASK", inJSON, end.Format(time.RFC3339))
	case path == "/federation/credentials" && r.Header.Get("X-Amz-Sso_bearer_token") != "logged-in":
		refuse("UnauthorizedException")
	case path == "/federation/credentials":
		grant("SSO "+r.URL.Query().Get("role_name"), "TEMPSSO",
			`{"roleCredentials": {"accessKeyId": %q, "secretAccessKey": %q, "sessionToken": %q, "expiration": %d}}`, end.UnixMilli())
	case action == "AssumeRoleWithWebIdentity":
		grant(action+" "+form.Get("WebIdentityToken"), "TEMPWEB", inXML, end.Format(time.RFC3339))
	default:
		caller, ok := verify(r, body)
		switch {
		case !ok:
			refuse("SignatureDoesNotMatch")
		case strings.HasSuffix(form.Get("RoleArn"), "/forbidden"):
			refuse("AccessDenied")
		case action == "AssumeRole":
			grant(action+" "+caller, "TEMPROLE", inXML, end.Format(time.RFC3339))
		default:
			m.calls = append(m.calls, action+" "+caller)
		}
	}
}

// verify returns who signed a request, and for which region and service. A key whose
// name starts with TEMP needs its session token.
func verify(r *http.Request, body []byte) (caller string, ok bool) {
	match := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil {
		return "", false
	}
	name, session := strings.TrimPrefix(match[1], keyID("")), ""
	if strings.HasPrefix(name, "TEMP") {
		session = sessionToken(name)
	}
	return name + " " + match[3], strings.Contains(match[4], "host;") && r.Header.Get("X-Amz-Security-Token") == session &&
		match[5] == signatureOf(r, body, secretKey(name), match[2], match[4])
}

func awsManifest(service string, actions ...string) abi.Manifest {
	manifest := manifestOf(abi.Endpoint{
		URL: "https://" + service + ".{region}.amazonaws.com", Credential: "keys",
		Signing: &abi.Signing{Service: service, Region: "{region}"}, Rules: []abi.Rule{{Actions: actions}},
	})
	manifest.Config = []abi.ConfigKey{{Name: "region", Type: abi.TypeString, Required: true}}
	manifest.Permissions.Credentials = []abi.Credential{{Name: "keys", Scheme: abi.SchemeAWS}}
	return manifest
}

func awsConfig(service string, actions ...string) Config {
	return Config{World: outside.Computer(), Manifest: awsManifest(service, actions...), Cloud: abi.Values{"region": json.RawMessage(`"eu-west-1"`)}}
}

func post(t *testing.T, c *Call, form string) (abi.HTTPResponse, string, error) {
	t.Helper()
	return invoke[abi.HTTPResponse](t, c, abi.ImportHTTP, abi.HTTPRequest{Endpoint: "api", Method: "POST", URL: "/"}, form)
}

func envKeys(name string) string {
	return " AWS_ACCESS_KEY_ID=" + keyID(name) + " AWS_SECRET_ACCESS_KEY=" + secretKey(name) + " "
}
