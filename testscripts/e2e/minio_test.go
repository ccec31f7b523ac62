//go:build e2e && e2elong && linux

package e2e

import (
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/minio"
)

func init() { commands["serve-minio"] = cmdServeMinIO }

// cmdServeMinIO is `serve-minio BUCKET`. It serves a real S3 server outside, and sets the AWS variables that lead there.
func cmdServeMinIO(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	server := minio.Start(t)
	server.Bucket(t, args[0])
	inner, err := url.Parse(server.URL)
	ts.Check(err)
	ts.Setenv("AWS_ENDPOINT_URL", serve(ts, outside+":0", "s3.log", httputil.NewSingleHostReverseProxy(inner)))
	ts.Setenv("AWS_ACCESS_KEY_ID", server.KeyID)
	ts.Setenv("AWS_SECRET_ACCESS_KEY", server.Secret)
	ts.Setenv("AWS_REGION", "us-east-1")
	ts.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}
