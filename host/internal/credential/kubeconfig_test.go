package credential

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/slipway/slipway/abi"
)

// stuckHelper is client-go with a helper that waits for a person.
type stuckHelper chan struct{}

func (h stuckHelper) RoundTrip(*http.Request) (*http.Response, error) {
	<-h
	return nil, io.EOF
}

func TestKubeconfigGivesUpOnAHelper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		helper := make(stuckHelper)
		defer close(helper)
		k := &kubeconfig{
			context:  func() (*kubeContext, error) { return new(kubeContext), nil },
			wrappers: func() (http.RoundTripper, error) { return helper, nil },
		}
		wantFailure(t, k.Find(t.Context()), abi.ErrorFatal, "gave no login within", "log in with kubectl first")
	})
}
