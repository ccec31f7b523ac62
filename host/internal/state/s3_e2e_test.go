//go:build e2e && linux

package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/slipway/slipway/host/internal/storage"
	"github.com/slipway/slipway/internal/minio"
)

// documented returns the first example in a language in the manual.
func documented(language string) string {
	return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(must(os.ReadFile("../../../docs/state.md")))[1])
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func s3Error(status int, code string) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.WriteHeader(status)
	fmt.Fprintf(reply, "<Error><Code>%s</Code><Message>as asked</Message></Error>", code)
	return reply.Result(), nil
}

// s3Site is a server with the bucket "example-bucket", and the keys to use on it.
type s3Site struct {
	*minio.Server
	keys aws.Credentials
}

func (s s3Site) at(url string, through roundTripper) opener {
	variables := map[string]string{
		"AWS_ENDPOINT_URL_S3": s.URL, "AWS_ACCESS_KEY_ID": s.keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": s.keys.SecretAccessKey, "AWS_SESSION_TOKEN": s.keys.SessionToken,
	}
	return func(options Options) Store {
		options.S3 = storage.Access{Variables: func(name string) string { return variables[name] }, Client: http.DefaultClient}
		if through != nil {
			options.S3.Client = &http.Client{Transport: through}
		}
		return Open(must(ParseLocation(url)), options)
	}
}

func (s s3Site) place(through roundTripper) opener {
	return s.at("s3://example-bucket/prod/a b+"+NewID(), through)
}

// limitedTo returns the site with keys that have no more rights than a policy gives.
func (s s3Site) limitedTo(t *testing.T, policy string) s3Site {
	client := sts.New(sts.Options{BaseEndpoint: &s.URL, Region: "us-east-1", Credentials: s.Client().Options().Credentials})
	keys := must(client.AssumeRole(t.Context(), &sts.AssumeRoleInput{RoleArn: aws.String("arn:any:any:any:any:any"), RoleSessionName: aws.String("test"), Policy: &policy})).Credentials
	s.keys = aws.Credentials{AccessKeyID: *keys.AccessKeyId, SecretAccessKey: *keys.SecretAccessKey, SessionToken: *keys.SessionToken}
	return s
}

func TestE2EStateInS3(t *testing.T) {
	server := minio.Start(t)
	server.Bucket(t, "example-bucket")
	admin := s3Site{server, aws.Credentials{AccessKeyID: server.KeyID, SecretAccessKey: server.Secret}}
	site := admin.limitedTo(t, documented("json"))
	t.Run("found as the SDK finds it", func(t *testing.T) { testS3Settings(t, server) })
	t.Run("contract", func(t *testing.T) {
		runContract(t, func() opener { return site.place(nil) }, contract, sharedContract)
	})
	for name, test := range map[string]func(*testing.T, s3Site){
		"conditions": testS3Conditions, "lost replies": testS3LostReplies, "backups": testS3Backups,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, site) })
	}
	t.Run("mistakes", func(t *testing.T) { t.Parallel(); testS3Mistakes(t, admin) })
}

func testS3Settings(t *testing.T, server *minio.Server) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			check(os.Unsetenv(name))
		}
	}
	file := filepath.Join(t.TempDir(), "config")
	// Under a name, unlike an address, the SDK would look for the bucket's own host.
	endpoint := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	check(os.WriteFile(file, fmt.Appendf(nil, "[default]\nendpoint_url = %s\n[profile ops]\nendpoint_url = %[1]s\naws_access_key_id = %s\naws_secret_access_key = %s\n", endpoint, server.KeyID, server.Secret), 0o600))
	t.Setenv("AWS_CONFIG_FILE", file)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file+"-absent")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	s, options := fresh()
	at := must(ParseLocation("s3://example-bucket"))
	_, err := Open(at, options).Load(t.Context())
	expectError(t, err, "no AWS credentials were found", "AWS_PROFILE")
	t.Setenv("AWS_PROFILE", "ops")
	save(t, Open(at, options), s, serial(1))
	expectSerial(t, Open(at, options), 1)

	options.S3 = storage.Access{Variables: func(name string) string { return map[string]string{"AWS_ENDPOINT_URL": server.URL}[name] }, Client: http.DefaultClient}
	_, err = Open(at, options).Load(t.Context())
	expectError(t, err, "no keys for S3")
}

func testS3Conditions(t *testing.T, site s3Site) {
	for _, header := range []string{"If-Match", "If-None-Match"} {
		for fault, answer := range map[string]roundTripper{
			"ignored": func(r *http.Request) (*http.Response, error) {
				r.Header.Del(header)
				check(v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }).SignHTTP(r.Context(), site.keys, r, r.Header.Get("X-Amz-Content-Sha256"), "s3", "us-east-1", time.Now()))
				return http.DefaultTransport.RoundTrip(r)
			},
			"unknown": func(*http.Request) (*http.Response, error) {
				return s3Error(http.StatusNotImplemented, "NotImplemented")
			},
			"never met": func(*http.Request) (*http.Response, error) {
				return s3Error(http.StatusPreconditionFailed, "PreconditionFailed")
			},
		} {
			s, options := fresh()
			open := site.place(func(r *http.Request) (*http.Response, error) {
				if r.Header.Get(header) != "" {
					return answer(r)
				}
				return http.DefaultTransport.RoundTrip(r)
			})
			lock, err := open(options).Lock(t.Context(), "apply")
			if err == nil {
				err = lock.Writer(s).Update(serial(1))
				lock.Release()
			}
			if !errors.Is(err, storage.ErrUnconditional) {
				t.Errorf("with %s %s, got %v", header, fault, err)
			}
			expectNone(t, open(options))
		}
	}
}

func testS3LostReplies(t *testing.T, site s3Site) {
	var writes atomic.Int32
	open := site.place(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, stateName) {
			return http.DefaultTransport.RoundTrip(r)
		}
		// Each save meets a conflict, loses its reply, is refused as the SDK sends it again, and is then left in peace.
		switch writes.Add(1) % 4 {
		case 1:
			return s3Error(http.StatusConflict, "ConditionalRequestConflict")
		case 2:
			check(must(http.DefaultTransport.RoundTrip(r)).Body.Close())
			return nil, syscall.ECONNRESET
		}
		return http.DefaultTransport.RoundTrip(r)
	})
	s, options := fresh()
	options.Lease = MaxLease
	save(t, open(options), s, serial(1))
	expectSerial(t, open(options), 1)
	if holder := must(open(options).Holder(t.Context())); holder != "" || writes.Load() < 11 {
		t.Errorf("after %d writes it is held by %q", writes.Load(), holder)
	}
}

func testS3Backups(t *testing.T, site s3Site) {
	shelf := site.place(func(r *http.Request) (*http.Response, error) {
		if query := r.URL.Query(); query.Has("list-type") {
			query.Set("max-keys", "1")
			r.URL.RawQuery = query.Encode()
			check(v4.NewSigner().SignHTTP(r.Context(), site.keys, r, r.Header.Get("X-Amz-Content-Sha256"), "s3", "us-east-1", time.Now()))
		}
		return http.DefaultTransport.RoundTrip(r)
	})(Options{}).Backups()
	data := make([]byte, 17<<20)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	sizes := map[string]int{"empty": 0, "one part": 8 << 20, "three parts": len(data)}
	for name, size := range sizes {
		must(shelf.Put(t.Context(), name, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(data[:size])}, make([]byte, 65_553))
			return err
		}))
		file := must(shelf.Open(t.Context(), name))
		if got := must(io.ReadAll(file)); !bytes.Equal(got, data[:size]) {
			t.Errorf("%s came back as %d other bytes", name, len(got))
		}
		check(file.Close())
	}
	cut := errors.New("cut short")
	_, err := shelf.Put(t.Context(), "broken", func(w io.Writer) error { must(w.Write(data[:9<<20])); return cut })
	unfinished := must(site.Client().ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: aws.String("example-bucket")})).Uploads
	if _, missing := shelf.Open(t.Context(), "broken"); !errors.Is(err, cut) || !errors.Is(missing, fs.ErrNotExist) || len(unfinished) > 0 {
		t.Errorf("an upload that failed gave %v, and left %v and %d uploads", err, missing, len(unfinished))
	}
	check(errors.Join(shelf.Remove(t.Context(), "empty"), shelf.Remove(t.Context(), "empty")))
	if got := fmt.Sprint(must(shelf.List(t.Context()))); got != "[{one part 8388608} {three parts 17825792}]" {
		t.Errorf("listed %s", got)
	}
}

func testS3Mistakes(t *testing.T, admin s3Site) {
	s, options := fresh()
	const url = "s3://example-bucket/prod/mistakes"
	save(t, admin.at(url, nil)(options), s, serial(1))
	readOnly := regexp.MustCompile(`,\s*"s3:(Put|Delete|Abort)\w+"`).ReplaceAllString(documented("json"), "")
	reader := admin.limitedTo(t, readOnly).at(url, nil)(options)
	expectSerial(t, reader, 1)
	_, err := reader.Lock(t.Context(), "apply")
	expectError(t, err, "403", "permissions")

	wrong := admin
	wrong.keys.SecretAccessKey = "wrong"
	notS3 := func(*http.Request) (*http.Response, error) { return s3Error(http.StatusNotFound, "") }
	expired := func(*http.Request) (*http.Response, error) { return s3Error(http.StatusBadRequest, "ExpiredToken") }
	for want, open := range map[string]opener{
		`there is no bucket "absent"`: admin.at("s3://absent/prod", nil),
		"SignatureDoesNotMatch":       wrong.at(url, nil),
		"check AWS_REGION":            admin.at(url, notS3),
		"log in to AWS again":         admin.at(url, expired),
	} {
		_, err := open(options).Load(t.Context())
		expectError(t, err, want)
	}

	for content, want := range map[string]string{`{"version": 4}`: "not written there by Slipway", `{"store": 2, "lease": 1}`: "newer Slipway", `{"store": 1, "sta`: "is damaged"} {
		object := s3.PutObjectInput{Bucket: aws.String("example-bucket"), Key: aws.String("prod/mistakes/state.json"), Body: strings.NewReader(content)}
		must(admin.Client().PutObject(t.Context(), &object))
		_, err := admin.at(url, nil)(options).Lock(t.Context(), "apply")
		expectError(t, err, want, url)
		left := must(admin.Client().GetObject(t.Context(), &s3.GetObjectInput{Bucket: object.Bucket, Key: object.Key})).Body
		if got := string(must(io.ReadAll(left))); got != content {
			t.Errorf("%s became %s", content, got)
		}
	}
}
