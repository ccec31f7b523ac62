package credential

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/internal/openstacksim"
)

const keystoneSecret = `hunter2 "\x: #'`

// keystoneTrial is a simulated cloud, and a home with no settings.
type keystoneTrial struct {
	*testing.T
	cloud  *openstacksim.Cloud
	server *httptest.Server
	logins atomic.Int32
	// answer, if set, stands in for the cloud.
	answer  http.HandlerFunc
	secrets []string
}

func newKeystoneTrial(t *testing.T, secure bool) *keystoneTrial {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
	t.Chdir(t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	k := &keystoneTrial{T: t, cloud: openstacksim.New(keystoneSecret)}
	k.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if k.logins.Add(1); k.answer != nil {
			k.answer(w, r)
		} else {
			k.cloud.ServeHTTP(w, r)
		}
	}))
	if k.server.Config.ErrorLog = log.New(io.Discard, "", 0); secure {
		k.server.StartTLS()
	} else {
		k.server.Start()
	}
	t.Cleanup(k.server.Close)
	return k
}

// set takes "NAME=value" for a variable, and "FILE=content" for one of the user's files.
func (k *keystoneTrial) set(settings ...string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(strings.ReplaceAll(setting, "$URL", k.server.URL), "=")
		if strings.HasPrefix(name, "OS_") {
			k.Setenv(name, value)
			continue
		}
		path := strings.Replace(name, "CONFIG", os.Getenv("XDG_CONFIG_HOME"), 1)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(value), 0o600)); err != nil {
			k.Fatal(err)
		}
	}
}

func (k *keystoneTrial) credential(options Options) *keystone {
	options.World = outside.Computer()
	options.Found = func(secrets ...string) { k.secrets = append(k.secrets, secrets...) }
	options.Chosen = func(password string) { options.Found(password) }
	options.Client = func(secure *tls.Config) *http.Client {
		return &http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	}
	return New(abi.Credential{Name: "login", Scheme: abi.SchemeKeystone, RegionKey: "region"}, options).(*keystone)
}

var (
	inRegion      = Options{Region: openstacksim.Region}
	byApplication = []string{
		"OS_AUTH_URL=$URL/identity", "OS_APPLICATION_CREDENTIAL_ID=" + openstacksim.ApplicationCredential, "OS_APPLICATION_CREDENTIAL_SECRET=" + keystoneSecret,
	}
	byPassword = []string{
		"OS_AUTH_URL=$URL/identity/v3/", "OS_USERNAME=alice", "OS_PASSWORD=" + keystoneSecret, "OS_USER_DOMAIN_NAME=people", "OS_PROJECT_NAME=shop", "OS_PROJECT_DOMAIN_NAME=Default",
	}
	aliceInYAML = `auth_url: "$URL/identity", username: alice, user_domain_name: people, project_id: ` + openstacksim.Project
)

func TestKeystoneLogsInAsItsOwnClientDoes(t *testing.T) {
	application := map[abi.SecretPart]string{
		abi.PartApplicationCredentialID: openstacksim.ApplicationCredential, abi.PartApplicationCredentialSecret: keystoneSecret, abi.PartPassword: "", abi.PartUserID: "", abi.PartProjectID: "",
	}
	password := map[abi.SecretPart]string{
		abi.PartUserID: openstacksim.UserID, abi.PartPassword: keystoneSecret, abi.PartProjectID: openstacksim.Project, abi.PartApplicationCredentialID: "",
	}
	for name, c := range map[string]struct {
		settings []string
		profile  string
		parts    map[abi.SecretPart]string
	}{
		"application credential":   {settings: byApplication, parts: application},
		"beside an older openrc":   {settings: slices.Concat(byPassword, byApplication), parts: application},
		"two domains":              {settings: byPassword, parts: password},
		"both IDs and names":       {settings: append(slices.Clone(byPassword), "OS_USER_ID="+openstacksim.UserID, "OS_PROJECT_ID="+openstacksim.Project, "OS_PROJECT_DOMAIN_ID=default"), parts: password},
		"password from a variable": {settings: []string{"OS_CLOUD=a", "clouds.yaml=clouds: {a: {auth: {" + aliceInYAML + "}}}", "OS_PASSWORD=" + keystoneSecret}, parts: password},
		"profile and secure.yaml": {profile: "b", parts: password, settings: []string{
			"OS_CLOUD=a", "OS_AUTH_URL=$URL/other", "OS_CLIENT_CONFIG_FILE=elsewhere/mine.yaml", "elsewhere/mine.yaml=clouds: {a: {}, b: {auth: {" + aliceInYAML + "}}}",
			fmt.Sprintf("CONFIG/openstack/secure.yaml=clouds: {b: {auth: {password: %q}}}", keystoneSecret),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKeystoneTrial(t, false)
			k.set(c.settings...)
			login := k.credential(Options{Region: openstacksim.Region, Profile: c.profile})
			req := httptest.NewRequest("GET", "/", nil)
			if _, err := login.Authorize(t.Context(), req, nil, abi.Signing{}); err != nil {
				t.Fatal(err)
			}
			if token := req.Header.Get("X-Auth-Token"); !slices.Equal(k.cloud.Issued(), []string{token}) || !slices.Contains(k.secrets, token) || !slices.Contains(k.secrets, keystoneSecret) {
				t.Errorf("the request has %q, the cloud issued %q, and %q are known as secrets", token, k.cloud.Issued(), k.secrets)
			}
			c.parts[abi.PartAuthURL], c.parts[abi.PartInterface], c.parts[abi.PartCA] = k.server.URL+"/identity/v3", "public", ""
			for part, want := range c.parts {
				if got, err := login.Part(t.Context(), part); got != want || err != nil {
					t.Errorf("%s is %q (%v), not %q", part, got, err, want)
				}
			}
		})
	}
}

func TestKeystoneSaysWhatIsWrong(t *testing.T) {
	with := func(base []string, more ...string) []string { return slices.Concat(base, more) }
	for want, c := range map[string]struct {
		settings []string
		region   string
	}{
		"no login was found (tried OS_CLOUD":                             {},
		"no whole login is in the OS_ variables":                         {settings: with(byApplication, "OS_APPLICATION_CREDENTIAL_SECRET=")},
		"requires authentication. (status 401); check the user":          {settings: with(byPassword, "OS_USER_DOMAIN_NAME=Default")},
		"the login is for no project":                                    {settings: with(byPassword, "OS_PROJECT_NAME=")},
		"is not an https:// or http:// one":                              {settings: with(byPassword, "OS_AUTH_URL=keystone:5000")},
		"(status 401); check the user or application":                    {settings: with(byApplication, "OS_APPLICATION_CREDENTIAL_ID=other")},
		`no region "Mars"; set cloud.region to one of RegionOne, Region`: {settings: byPassword, region: "Mars"},
		"the cloud's catalog has no admin endpoint":                      {settings: with(byPassword, "OS_INTERFACE=admin")},
		`the cloud "a" needs a clouds.yaml (tried none.yaml)`:            {settings: []string{"OS_CLOUD=a", "OS_CLIENT_CONFIG_FILE=none.yaml"}},
		`clouds.yaml has no cloud "a"`:                                   {settings: []string{"OS_CLOUD=a", "clouds.yaml=clouds: {b: {}}"}},
		"has no auth section":                                            {settings: []string{"OS_CLOUD=a", "clouds.yaml=clouds: {a: {region_name: x}}"}},
		"has verify: false":                                              {settings: []string{"OS_CLOUD=a", "clouds.yaml=clouds: {a: {verify: false, auth: {password: hunter2}}}"}},
		"reading clouds.yaml: ":                                          {settings: []string{"OS_CLOUD=a", "clouds.yaml=clouds: {a: {auth: {password: *hunter2}}}"}},
		"cannot unmarshal":                                               {settings: []string{"OS_CLOUD=a", "clouds.yaml=clouds: {a: {auth: {allow_reauth: hunter2}}}"}},
		"ca.pem holds no certificate":                                    {settings: with(byPassword, "OS_CACERT=ca.pem", "ca.pem=nothing")},
	} {
		t.Run(want, func(t *testing.T) {
			k := newKeystoneTrial(t, false)
			k.set(c.settings...)
			login := k.credential(Options{Region: cmp.Or(c.region, openstacksim.Region)})
			for range 3 {
				_, err := login.Route(t.Context(), []string{"compute"})
				failure, _ := errors.AsType[*abi.Error](err)
				if failure == nil || failure.Class != abi.ErrorFatal || failure.Mend == "" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
					t.Fatalf("got %v", err)
				}
			}
			if n := k.logins.Load(); n > 1 {
				t.Errorf("it tried %d times, which could lock the user out", n)
			}
		})
	}
}

func TestKeystoneRoutesByTheCatalog(t *testing.T) {
	k := newKeystoneTrial(t, false)
	k.cloud.Change(func(c *openstacksim.Conditions) { c.Without = []string{"load-balancer"} })
	k.set(byApplication...)
	login := k.credential(inRegion)
	for names, path := range map[string]string{
		"compute": openstacksim.Nova, "network": openstacksim.Neutron, "image": openstacksim.Glance, "block-storage volumev3": openstacksim.Cinder, "load-balancer": "",
	} {
		route, err := login.Route(t.Context(), strings.Fields(names))
		if err != nil || strings.TrimPrefix(route.URL, k.server.URL) != path || route.Account != openstacksim.Project {
			t.Errorf("%s: got %+v, %v", names, route, err)
		}
	}
	k.set("OS_INTERFACE=internal", "OS_REGION_NAME=RegionOne")
	if route, err := k.credential(Options{}).Route(t.Context(), []string{"compute"}); err != nil || route.URL != k.server.URL+"/internal"+openstacksim.Nova {
		t.Errorf("the internal interface: got %+v, %v", route, err)
	}
}

func TestKeystoneTrustsAPrivateCA(t *testing.T) {
	k := newKeystoneTrial(t, true)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: k.server.Certificate().Raw}))
	k.set("OS_CLOUD=a", "OS_PASSWORD="+keystoneSecret, "clouds.yaml=clouds: {a: {auth: {"+aliceInYAML+"}}}")
	if err := k.credential(inRegion).Find(t.Context()); err == nil || !strings.Contains(err.Error(), "name its certificate with cacert") {
		t.Errorf("with no CA, got %v", err)
	}
	k.set("ca.pem=a note\n"+ca, "clouds.yaml=clouds: {a: {cacert: ca.pem, auth: {"+aliceInYAML+"}}}")
	login := k.credential(inRegion)
	route, err := login.Route(t.Context(), []string{"network"})
	if err != nil || route.TLS == nil || route.TLS.RootCAs == nil {
		t.Fatalf("got %+v, %v", route, err)
	}
	if got, err := login.Part(t.Context(), abi.PartCA); got != ca || err != nil {
		t.Errorf("the cluster's CA is %q, %v", got, err)
	}

	// A catalog that is served without TLS names its services so too.
	k.answer = func(w http.ResponseWriter, r *http.Request) {
		r.TLS = nil
		k.cloud.ServeHTTP(w, r)
	}
	if _, err := k.credential(inRegion).Route(t.Context(), []string{"network"}); err == nil || !strings.Contains(err.Error(), "unencrypted") {
		t.Errorf("with an http endpoint, got %v", err)
	}
}

func TestKeystoneLogsInOnceForAllWhoseTokenLapsed(t *testing.T) {
	k := newKeystoneTrial(t, false)
	k.set(byApplication...)
	login := k.credential(inRegion)
	authorized := func() *http.Request {
		req := httptest.NewRequest("GET", "/", nil)
		if _, err := login.Authorize(t.Context(), req, nil, abi.Signing{}); err != nil {
			t.Error(err)
		}
		return req
	}
	refused := authorized()
	var group sync.WaitGroup
	for range 10 {
		group.Go(func() {
			if login.Lapsed(refused); authorized().Header.Get("X-Auth-Token") == refused.Header.Get("X-Auth-Token") {
				t.Error("the lapsed token was used again")
			}
		})
	}
	if group.Wait(); k.logins.Load() != 2 {
		t.Errorf("there were %d logins", k.logins.Load())
	}
}

func TestKeystoneWaitsOutAThrottleAndQuotesNoRequest(t *testing.T) {
	k := newKeystoneTrial(t, false)
	k.set(byApplication...)
	k.answer = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.Copy(w, r.Body)
	}
	login := k.credential(inRegion)
	for range 3 {
		err := login.Find(t.Context())
		if failure, _ := errors.AsType[*abi.Error](err); failure == nil || failure.Class != abi.ErrorRetry || failure.RetryAfterMS != 30_000 || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("got %#v", err)
		}
	}
	if k.logins.Load() != 1 {
		t.Errorf("there were %d logins", k.logins.Load())
	}
}

func TestKeystoneGivesAClusterNoToken(t *testing.T) {
	k := newKeystoneTrial(t, false)
	k.set(byApplication...)
	if err := k.credential(inRegion).Find(t.Context()); err != nil {
		t.Fatal(err)
	}
	k.set("OS_APPLICATION_CREDENTIAL_ID=", "OS_APPLICATION_CREDENTIAL_SECRET=", "OS_TOKEN="+k.cloud.Issued()[0], "OS_PROJECT_ID="+openstacksim.Project)
	login := k.credential(inRegion)
	if err := login.Find(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := login.Part(t.Context(), abi.PartPassword); err == nil || !strings.Contains(err.Error(), "will expire") {
		t.Errorf("got %v", err)
	}
}
