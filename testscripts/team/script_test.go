//go:build e2e && linux

package team

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/hetznersim"
)

// scripts runs the *.txtar files, each with a cloud, a prefix $S3 and a Secret $SECRET of its own.
func (s *site) scripts(t *testing.T) {
	bin := t.TempDir()
	check(t, os.Symlink(s.program, filepath.Join(bin, "slipway")))
	testscript.Run(t, testscript.Params{
		Dir: ".",
		Setup: func(env *testscript.Env) error {
			cloud, token := newCloud()
			env.Vars = append(env.Vars, s.env(env.WorkDir, token)...)
			env.Vars = append(env.Vars, "PATH="+bin+":"+os.Getenv("PATH"), "HCLOUD_ENDPOINT="+serve(t, cloud)+hetznersim.BasePath,
				"S3="+inS3(), "SECRET=kubernetes://default/"+unique())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// capture VARIABLE PATTERN sets the variable to the pattern's match in stdout.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
				if match == "" {
					ts.Fatalf("no match")
				}
				ts.Setenv(args[0], match)
			},
			// file FILE LINE... writes a cluster file with those lines.
			"file": func(ts *testscript.TestScript, _ bool, args []string) {
				text := "name = 'demo'\nprovider = 'hetzner'\ncloud.location = 'fsn1'\n" + strings.Join(args[1:], "\n")
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
			},
			// get URL prints an object.
			"get": func(ts *testscript.TestScript, _ bool, args []string) { _, _ = ts.Stdout().Write(s.object(t, args[0])) },
			// replace URL OLD NEW edits an object.
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				data := s.object(t, args[0])
				if !bytes.Contains(data, []byte(args[1])) {
					ts.Fatalf("it has no such text")
				}
				_, err := s.s3.Client().PutObject(t.Context(), &s3.PutObjectInput{
					Bucket: new(bucket), Key: new(strings.TrimPrefix(args[0], "s3://"+bucket+"/")),
					Body: bytes.NewReader(bytes.Replace(data, []byte(args[1]), []byte(args[2]), 1)),
				})
				ts.Check(err)
			},
			// decrypt FILE KEYFILE prints the state in a copy of the object, without Slipway.
			"decrypt": func(ts *testscript.TestScript, negated bool, args []string) {
				document, err := decrypt(ts.ReadFile(args[0]), ts.ReadFile(args[1]))
				if (err != nil) != negated {
					ts.Fatalf("the error is %v", err)
				}
				_, _ = fmt.Fprintln(ts.Stdout(), string(document), err)
			},
		},
	})
}

func decrypt(object, key string) ([]byte, error) {
	var record struct{ State struct{ Sealed []byte } }
	if err := json.Unmarshal([]byte(object), &record); err != nil {
		return nil, err
	}
	identities, err := age.ParseIdentities(strings.NewReader(key))
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(bytes.NewReader(record.State.Sealed), identities...)
	if err != nil {
		return nil, err
	}
	packed, err := io.ReadAll(plain)
	if err != nil {
		return nil, err
	}
	return gunzip(packed)
}
