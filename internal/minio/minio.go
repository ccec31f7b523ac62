//go:build linux

// Package minio installs and runs MinIO, a real S3 server, for tests.
//
// Installing needs the network, and is a step of its own so that tests can run without one:
//
//	go run ./internal/minio/install
package minio

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway/slipway/internal/conda"
)

const (
	version      = "2025.01.20.14.49.07"
	region       = "us-east-1"
	startTimeout = 3 * time.Minute
)

var program = conda.Program{Name: "minio", Version: version, Variable: "SLIPWAY_MINIO", Packages: []string{"minio-server==" + version}}

// Install fetches MinIO from conda-forge unless it is there already, and returns its folder.
func Install(ctx context.Context, progress io.Writer) (string, error) {
	return program.Install(ctx, progress)
}

// Server is a running MinIO.
type Server struct {
	// URL is the value for AWS_ENDPOINT_URL_S3.
	URL string
	// KeyID and Secret are the administrator's.
	KeyID, Secret string
}

// Start returns once the server is ready, on loopback. It is stopped when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	home, err := program.Installed()
	check(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()

	s := &Server{URL: "http://" + free.Addr().String(), KeyID: "administrator", Secret: rand.Text()}
	cmd := exec.Command(filepath.Join(home, "bin", "minio"), "server", "--quiet", "--address", free.Addr().String(), filepath.Join(dir, "data"))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{
		"HOME=" + dir, "MINIO_ROOT_USER=" + s.KeyID, "MINIO_ROOT_PASSWORD=" + s.Secret,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "AWS_EC2_METADATA_DISABLED=true",
		"MINIO_CI_CD=on", // which allows a folder on the system's disk, and sets less memory aside
	}
	check(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed, or fails to start, which is reported below
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	for deadline := time.After(startTimeout); !s.ready(t.Context()); {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		said, _ := os.ReadFile(log.Name())
		t.Fatalf("minio did not start:\n%s", said)
	}
	return s
}

func (s *Server) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := s.Client().ListBuckets(ctx, nil, func(o *s3.Options) { o.RetryMaxAttempts = 1 })
	return err == nil
}

// Env has the variables with which a program reaches the server, and no other.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_ENDPOINT_URL_S3=" + s.URL, "AWS_REGION=" + region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + s.KeyID, "AWS_SECRET_ACCESS_KEY=" + s.Secret,
	}
}

// Client is the administrator's.
func (s *Server) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.URL, Region: region, UsePathStyle: true, HTTPClient: http.DefaultClient,
		Credentials: credentials.NewStaticCredentialsProvider(s.KeyID, s.Secret, ""),
	})
}

// Bucket makes a bucket.
func (s *Server) Bucket(t testing.TB, name string) {
	t.Helper()
	_, err := s.Client().CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	check(t, err)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
