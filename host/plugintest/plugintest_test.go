package plugintest_test

// go mod tidy follows the tests of what an author imports, so these use no other module.

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/plugintest"
	"github.com/slipway/slipway/sdk"
)

type spec struct {
	Size string `json:"size,omitempty"`
}

type write = sdk.Write[spec, spec]

var errNotYet = errors.New("not yet")

// during runs in validate, model, create and poll, if the test has set it for that export.
var during map[string]func() error

func hook(export string) error {
	if f := during[export]; f != nil {
		return f()
	}
	return nil
}

// fileKind keeps its resources in the plugin's folder, and makes each in two steps.
func fileKind(name string, uses ...string) sdk.Kind[spec, spec] {
	return sdk.Kind[spec, spec]{
		Name: name, Machine: len(uses) > 0, Uses: uses, Fields: sdk.Fields(abi.ChangeReplace, "size"),
		Observe: func(abi.Cluster, string) (page sdk.Page[spec, spec], err error) {
			entries, err := sdk.ReadDir(name)
			for _, e := range entries {
				size, _ := sdk.ReadFile(name + "/" + e.Name)
				page.Items = append(page.Items, sdk.Item[spec, spec]{Owner: sdk.Owner{Name: e.Name, Class: abi.ClassManaged}, ID: e.Name, Spec: spec{string(size)}})
			}
			return page, err
		},
		Create: func(w write) (sdk.Result[spec], error) {
			if w.Resume == "" {
				return sdk.Result[spec]{Pending: "begun"}, hook(abi.ExportCreate)
			}
			return sdk.Result[spec]{}, sdk.WriteFile(name+"/"+w.Name, []byte(w.Spec.Size))
		},
		Poll: func(abi.Cluster, []string) ([]sdk.Progress[spec], error) {
			state := abi.PollResume
			if errors.Is(hook(abi.ExportPoll), errNotYet) {
				state = abi.PollPending
			}
			return []sdk.Progress[spec]{{State: state}}, nil
		},
		Delete: func(w write) (string, error) { return "", sdk.RemoveFile(name + "/" + w.Name) },
	}
}

func init() {
	disk, machine := fileKind("disk"), fileKind("machine", "disk")
	sdk.Register(sdk.Plugin{
		Manifest: abi.Manifest{
			Config: []abi.ConfigKey{{Name: "region", Type: abi.TypeString, Default: []byte(`"north"`)}},
			Permissions: abi.Permissions{
				Credentials: []abi.Credential{{Name: "key", Scheme: abi.SchemeHeader, Header: "X-Key", Prefix: "Key "}},
				Endpoints: []abi.Endpoint{{Name: "absent", Catalog: []string{"volume"}}, {
					Name: "api", URL: "https://{region}.example.com/v1", Credential: "key",
					Rules: []abi.Rule{{Methods: []string{"GET", "POST"}, Path: "/things/*"}, {Methods: []string{"POST"}, Path: "/search", Read: true}},
				}},
			},
		},
		Validate: func(abi.ValidateRequest) []abi.Problem { _ = hook(abi.ExportValidate); return nil },
		Model: func(req abi.ModelRequest) (m abi.ModelResponse, err error) {
			m.Tasks = []abi.Task{disk.Task("shared", spec{req.Cluster.Tags["size"]})}
			for i := range req.Pools {
				m.Templates = append(m.Templates, abi.Template{Pool: i, Tasks: []abi.Task{machine.Task("", spec{})}})
			}
			return m, hook(abi.ExportModel)
		},
		Kinds: []sdk.AnyKind{disk, machine},
	})
}

// apply runs f inside an export, and returns what the cloud was sent.
func apply(t *testing.T, export string, f func() error) (sent []string, err error) {
	during = map[string]func() error{export: f}
	defer func() { during = nil }()
	host := plugintest.New(t, map[string]http.Handler{"api": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent = append(sent, fmt.Sprintf("%s %s%s %s %s", r.Method, r.Host, r.RequestURI, r.Header.Get("X-Key"), body))
		if strings.HasSuffix(r.URL.Path, "/busy") {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = io.WriteString(w, "<reply><set><item>1</item><item>2</item></set></reply>")
	})})
	host.Pools = nil
	_, err = host.Apply()
	return sent, err
}

var api = sdk.API{Endpoint: "api"}

func TestABrokenRuleFailsTheCallThoughThePluginIgnoresIt(t *testing.T) {
	send := func(req sdk.Request) func() { return func() { _, _ = api.Do(req) } }
	get := func(url string) func() { return send(sdk.Request{Method: "GET", URL: url}) }
	for _, c := range []struct {
		export string
		do     func()
		want   string
	}{
		{abi.ExportValidate, get("/things/1"), "may make no requests"},
		{abi.ExportModel, send(sdk.Request{Method: "POST", URL: "/things/1"}), "only in create, update and delete"},
		{abi.ExportPoll, send(sdk.Request{Method: "POST", URL: "/things/1"}), "only in create, update and delete"},
		{abi.ExportCreate, send(sdk.Request{Method: "DELETE", URL: "/things/1"}), "no rule"},
		{abi.ExportModel, get("/things/1/keys"), "no rule"},
		{abi.ExportModel, get("/things/.."), "could lead elsewhere"},
		{abi.ExportModel, get("/things/a b"), "must be escaped"},
		{abi.ExportModel, get("https://north.example.com/v10/things/1"), "outside"},
		{abi.ExportModel, send(sdk.Request{Method: "GET", URL: "/things/1", Body: []byte("x")}), "no body"},
		{abi.ExportModel, send(sdk.Request{Method: "GET", URL: "/things/1", Header: map[string]string{"Authorization": "x"}}), "only the host"},
		{abi.ExportModel, func() { _ = sdk.API{Endpoint: "other"}.JSON("GET", "/", nil, nil) }, "no such endpoint"},
		{abi.ExportValidate, func() { _, _ = sdk.ReadFile("a") }, "may use no files"},
		{abi.ExportModel, func() { _ = sdk.WriteFile("a", nil) }, "only in create, update and delete"},
		{abi.ExportCreate, func() { _ = sdk.WriteFile("../a", nil) }, "not a plain one"},
	} {
		sent, err := apply(t, c.export, func() error { c.do(); get("/things/1")(); return nil })
		if err == nil || !strings.Contains(err.Error(), c.export+" broke a rule") || !strings.Contains(err.Error(), c.want) || sent != nil {
			t.Errorf("want %q in %s; got %v, after sending %q", c.want, c.export, err, sent)
		}
	}
}

func TestAllowedRequestsReachTheHandler(t *testing.T) {
	var out struct {
		Items []int `select:"set/item"`
	}
	sent, err := apply(t, abi.ExportModel, func() error {
		if _, err := sdk.ReadFile("none"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file gave %v", err)
		}
		if err := (sdk.API{Endpoint: "absent"}).JSON("GET", "/", nil, nil); !errors.Is(err, sdk.ErrNoService) {
			t.Errorf("a missing service gave %v", err)
		}
		return errors.Join(
			api.Select(sdk.Request{Method: "POST", URL: "/search", Body: []byte("q")}, abi.FormatXML, &out),
			api.JSON("GET", "https://north.example.com/v1/things/busy?a=b", nil, nil))
	})
	want := []string{"POST north.example.com/v1/search Key plugintest-token q", "GET north.example.com/v1/things/busy?a=b Key plugintest-token "}
	if !slices.Equal(sent, want) || !slices.Equal(out.Items, []int{1, 2}) {
		t.Errorf("sent %q, and selected %v", sent, out.Items)
	}
	if failure, ok := errors.AsType[*abi.Error](err); !ok || failure.Class != abi.ErrorRetry || failure.RetryAfterMS != 7000 {
		t.Errorf("a 429 gave %#v", err)
	}
}

func TestEndlessPollingFails(t *testing.T) {
	_, err := apply(t, abi.ExportPoll, func() error { return errNotYet })
	if err == nil || !strings.Contains(err.Error(), "create disk/shared: it is still pending") {
		t.Errorf("got %v", err)
	}
}

func TestWritesComeInThePlansOrder(t *testing.T) {
	for _, name := range []string{"a", "b", "c"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := plugintest.New(t, nil)
			host.Cluster.Name, host.Pools = name, host.Pools[:1]
			expect := func(size string, command func() (plugintest.Result, error), want ...string) {
				t.Helper()
				host.Cluster.Tags = map[string]string{"size": size}
				if got, err := command(); err != nil || !slices.Equal(got.Changes, want) {
					t.Fatalf("got %q, %v; want %q", got.Changes, err, want)
				}
			}
			expect("1", host.Apply, "create disk/shared", "create machine/"+name+"-cp-0")
			expect("1", host.Apply)
			expect("2", host.Apply, "delete disk/shared", "create disk/shared")
			expect("2", host.Destroy, "delete machine/"+name+"-cp-0", "delete disk/shared")
			if len(host.Files) > 0 {
				t.Errorf("destroy left %q", host.Files)
			}
		})
	}
}
