package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var errNotImplemented = errors.New("the service does not implement the request")

// Refusal is an error that trying again at once will not mend.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// explain turns the SDK's error into one for users.
func (b Bucket) explain(err error) error {
	if keys, ok := errors.AsType[keysError](err); ok {
		return Refusal{keys}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if u, bad := url.Parse(failed.URL); bad == nil {
			return fmt.Errorf("no answer from S3 at %s: %w", u.Host, failed.Err)
		}
	}
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || reply.HTTPStatusCode() == 0 {
		return err
	}
	status := reply.HTTPStatusCode()
	code, said := "", http.StatusText(status)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code, said = api.ErrorCode(), fmt.Sprintf("%s: %.200s", api.ErrorCode(), api.ErrorMessage())
	}
	refuse := func(mend string) error { return Refusal{fmt.Errorf("S3 answered %d %s; %s", status, said, mend)} }
	switch region := reply.Response.Header.Get("X-Amz-Bucket-Region"); {
	case code == "NoSuchBucket":
		return Refusal{fmt.Errorf("there is no bucket %q; make it, or check its name and AWS_ENDPOINT_URL_S3", b.address.Bucket)}
	case code == "NoSuchKey":
		// Any other 404 may come from something that is not S3, and must not pass for an empty store.
		return fs.ErrNotExist
	case status == http.StatusPreconditionFailed:
		return ErrChanged
	case status == http.StatusNotImplemented || code == "NotImplemented":
		return Refusal{fmt.Errorf("%w (%s)", errNotImplemented, said)}
	case region != "" && (status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed"):
		return refuse("the bucket is in another region, so set AWS_REGION=" + region)
	case slices.Contains([]string{"ExpiredToken", "InvalidToken", "TokenRefreshRequired"}, code): // these are 400s
		return refuse("log in to AWS again, and then repeat the command")
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return refuse("check the AWS credentials, and that they have the permissions for " + b.String() + " that docs/state.md lists")
	case status >= http.StatusInternalServerError || code == "RequestTimeout" ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, status):
		// 409 is ConditionalRequestConflict: another write was under way, and either may yet win.
		return fmt.Errorf("S3 answered %d %s", status, said)
	}
	return refuse("check AWS_REGION and AWS_ENDPOINT_URL_S3")
}
