//go:build e2e && linux

package e2e

import (
	"log"
	"net/http"

	"github.com/rogpeppe/go-internal/testscript"
)

// cmdServeProxy serves, at $PROXY, a proxy that refuses everything, so that what
// should have gone past it fails. Each line of proxy.log is a host that it was asked for.
func cmdServeProxy(ts *testscript.TestScript, _ bool, _ []string) {
	hosts := log.New(createLog(ts, "proxy.log"), "", 0)
	ts.Setenv("PROXY", serve(ts, outside+":0", "proxy-requests.log", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hosts.Println(r.Host)
		w.WriteHeader(http.StatusForbidden)
	})))
}
