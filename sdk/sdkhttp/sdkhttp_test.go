//go:build !wasip1

package sdkhttp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/plugintest"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/sdkhttp"
)

// inModel is what the plugin does.
var inModel func() error

func init() {
	sdk.Register(sdk.Plugin{
		Manifest: abi.Manifest{Permissions: abi.Permissions{
			Credentials: []abi.Credential{{Name: "token", Scheme: abi.SchemeBearer}},
			Endpoints: []abi.Endpoint{{
				Name: "api", URL: "https://moved.example.com/v2", Credential: "token",
				Rules: []abi.Rule{{Methods: []string{"POST"}, Path: "/**", Read: true}},
			}},
		}},
		Model: func(abi.ModelRequest) (abi.ModelResponse, error) { return abi.ModelResponse{}, inModel() },
		Kinds: []sdk.AnyKind{sdk.Kind[struct{}, struct{}]{
			Observe: func(abi.Cluster, string) (page sdk.Page[struct{}, struct{}], err error) { return page, nil },
		}},
	})
}

func echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Request-Id", "7")
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s|%s|%s|%s", r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Accept"), body)
}

func post(t *testing.T, url string) (got string, err error) {
	client := &http.Client{Transport: sdkhttp.Transport{Endpoint: "api", BaseURL: "https://api.example.com/v1/"}}
	inModel = func() error {
		req, err := http.NewRequest(http.MethodPost, url, strings.NewReader("hello"))
		if err != nil {
			return err
		}
		req.Header = http.Header{"Authorization": {"Bearer dummy"}, "Accept-Encoding": {"gzip"}, "Accept": {"a", "b"}}
		reply, err := client.Do(req)
		if err != nil {
			return fmt.Errorf("the cloud's SDK: %w", err)
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		got = fmt.Sprintf("%s|%s|%s", reply.Status, reply.Header.Get("X-Request-Id"), body)
		return err
	}
	host := plugintest.New(t, map[string]http.Handler{"api": http.HandlerFunc(echo)})
	err = host.Call(abi.ExportModel, abi.ModelRequest{}, nil)
	return got, err
}

func TestRepliesReachTheClient(t *testing.T) {
	for url, want := range map[string]string{
		"https://api.example.com/v1/things/a%20b?x=1#part": "200 OK|7|/v2/things/a%20b?x=1",
		"https://api.example.com/v1?x=1":                   "200 OK|7|/v2/?x=1",
		"https://moved.example.com/v2/things?page=2":       "200 OK|7|/v2/things?page=2",
		"https://api.example.com/v1/things?status=404":     "404 Not Found|7|/v2/things?status=404",
	} {
		if got, err := post(t, url); err != nil || got != want+"|Bearer "+plugintest.Token+"|a, b|hello" {
			t.Errorf("%s gave %q, %v", url, got, err)
		}
	}
}

func TestWhatMayPassIsRetried(t *testing.T) {
	for _, status := range []string{"429", "503"} {
		_, err := post(t, "https://api.example.com/v1/things?status="+status)
		if failure, ok := errors.AsType[*abi.Error](err); !ok || failure.Class != abi.ErrorRetry {
			t.Errorf("%s gave %#v", status, err)
		}
	}
}

func TestAURLThatOnlyStartsLikeTheBaseIsNotMoved(t *testing.T) {
	if got, err := post(t, "https://api.example.com/v10/things"); err == nil || !strings.Contains(err.Error(), "outside") {
		t.Errorf("got %q, %v", got, err)
	}
}
