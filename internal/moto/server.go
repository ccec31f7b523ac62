package moto

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Server is a running moto. It believes every caller until [Server.Enforce].
type Server struct {
	// URL is the value for AWS_ENDPOINT_URL.
	URL string

	cmd     *exec.Cmd
	exited  chan struct{}
	scratch string
}

// Keys are a user's credentials.
type Keys struct {
	ID     string `xml:"CreateAccessKeyResult>AccessKey>AccessKeyId"`
	Secret string `xml:"CreateAccessKeyResult>AccessKey>SecretAccessKey"`
}

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)

// Start runs moto on a free loopback port, with env added to an otherwise bare environment.
// The context bounds only the start: call [Server.Stop] to end it.
func Start(ctx context.Context, env ...string) (*Server, error) {
	dir, err := program.Installed()
	if err != nil {
		return nil, err
	}
	s := &Server{exited: make(chan struct{})}
	if s.scratch, err = os.MkdirTemp("", "moto"); err != nil {
		return nil, err
	}
	if err := s.launch(dir, env); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.scratch))
	}
	for {
		if found := listening.FindStringSubmatch(s.Log()); found != nil {
			s.URL = found[1]
			return s, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.exited:
			err = errors.New(s.cmd.ProcessState.String())
		case <-ctx.Done():
			err = ctx.Err()
		}
		err = fmt.Errorf("moto did not start: %w\n%s", err, s.Log())
		s.Stop()
		return nil, err
	}
}

func (s *Server) launch(dir string, env []string) error {
	log, err := os.Create(filepath.Join(s.scratch, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	s.cmd = exec.Command(filepath.Join(dir, "bin", "python"), "-m", "moto.server", "-H", "127.0.0.1", "-p", "0")
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = s.scratch, log, log
	s.cmd.Env = append([]string{"HOME=" + s.scratch, "AWS_EC2_METADATA_DISABLED=true", "PYTHONUNBUFFERED=1"}, env...)
	if err := s.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = s.cmd.Wait() // it only ever ends by being killed, or by failing to start, which Start reports
		close(s.exited)
	}()
	return nil
}

// Stop ends the process, and with it all that it emulated.
func (s *Server) Stop() {
	_ = s.cmd.Process.Kill()
	<-s.exited
	_ = os.RemoveAll(s.scratch)
}

// Log returns what moto has printed: a line a request, and a traceback for each that it could not handle.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.scratch, "log"))
	return string(log)
}

// AddUser makes a user whose only rights are those of one policy document. Call it before [Server.Enforce].
//
// Of a policy moto judges the actions. It takes most requests to be about the resource "*", and denies an
// action whose statement has a condition that it does not know.
func (s *Server) AddUser(ctx context.Context, name, policy string) (keys Keys, err error) {
	var reply []byte
	for _, form := range []url.Values{
		{"Action": {"CreateUser"}},
		{"Action": {"PutUserPolicy"}, "PolicyName": {name}, "PolicyDocument": {policy}},
		{"Action": {"CreateAccessKey"}},
	} {
		form.Set("Version", "2010-05-08")
		form.Set("UserName", name)
		if reply, err = s.post(ctx, "/", "application/x-www-form-urlencoded", form.Encode()); err != nil {
			return keys, fmt.Errorf("%s: %w", form.Get("Action"), err)
		}
	}
	err = xml.Unmarshal(reply, &keys)
	return keys, err
}

// Enforce makes moto verify the signature and the rights of every later request,
// by setting its INITIAL_NO_AUTH_ACTION_COUNT to zero.
func (s *Server) Enforce(ctx context.Context) error {
	_, err := s.post(ctx, "/moto-api/reset-auth", "text/plain", "0")
	return err
}

func (s *Server) post(ctx context.Context, path, contentType, body string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", contentType)
	if path == "/" { // moto picks the service by the scope of the signature
		req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=setup/20200101/us-east-1/iam/aws4_request, SignedHeaders=host, Signature=0")
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("moto answered %s: %s", resp.Status, reply)
	}
	return reply, err
}
