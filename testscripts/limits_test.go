//go:build unix

package testscripts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/testmodule"
)

func init() {
	commands["append"], commands["resize"] = command(3, appendRepeats), command(2, resize)
	commands["tiny"], commands["endless"], commands["bad-helm"] = command(3, tiny), command(0, endless), command(1, badHelm)
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

// append FILE COUNT TEXT adds a text so many times. In it, # stands for the time's number, and | for a line's end.
func appendRepeats(ts *testscript.TestScript, args []string) {
	text := []byte(ts.ReadFile(args[0]))
	for i := range number(ts, args[1]) {
		text = append(text, strings.ReplaceAll(strings.ReplaceAll(args[2], "|", "\n"), "#", strconv.Itoa(i))...)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o644))
}

// resize FILE BYTES fills a file up with zeros, which take no room.
func resize(ts *testscript.TestScript, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(number(ts, args[1]))))
}

// tiny FILE KIND ANSWER writes a plugin whose exports all give the result in the file ANSWER. If KIND is not
// "sound", its validate never ends ("stuck"), or takes all the memory that it can get ("greedy").
// Or it is only a table of 2^21 entries ("table").
func tiny(ts *testscript.TestScript, args []string) {
	answer := `{"result":` + ts.ReadFile(args[2]) + `}`
	exports := []string{
		abi.ExportDescribe, abi.ExportModel, abi.ExportObserve, abi.ExportCreate, abi.ExportUpdate,
		abi.ExportDelete, abi.ExportPoll, abi.ExportBootstrap, abi.ExportEndpoint, abi.ExportCCM,
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), map[string][]byte{
		"sound":  testmodule.Parrot(answer, append(exports, abi.ExportValidate)...),
		"stuck":  testmodule.Stuck(answer, abi.ExportValidate, exports...),
		"greedy": testmodule.Greedy(answer, abi.ExportValidate, exports...),
		"table":  testmodule.Module(testmodule.Section(4, []byte{0x70, 0, 0x80, 0x80, 0x80, 1})),
	}[args[1]], 0o644))
}

// endless serves replies that have no end at $ENDLESS, and packed ones at $ENDLESS/gzip.
func endless(ts *testscript.TestScript, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := io.Writer(w)
		if strings.HasPrefix(r.URL.Path, "/gzip/") {
			w.Header().Set("Content-Encoding", "gzip")
			out, _ = gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		}
		for spaces, err := bytes.Repeat([]byte(" "), 1<<16), error(nil); err == nil && r.Context().Err() == nil; {
			_, err = out.Write(spaces)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("ENDLESS", server.URL)
}

// bad-helm huge|path|link has upstream publish an archive of helm with such a member, and with the right checksum.
func badHelm(ts *testscript.TestScript, args []string) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	header := map[string]tar.Header{
		"huge": {Name: "helm", Size: 4 << 30},
		"path": {Name: "../../escaped"},
		"link": {Name: "helm", Typeflag: tar.TypeSymlink, Linkname: "../../escaped"},
	}[args[0]]
	ts.Check(errors.Join(tar.NewWriter(zipper).WriteHeader(&header), zipper.Close()))
	found, _ := upstreams.Load(ts)
	file := fmt.Sprintf("get.helm.sh/helm-v4.2.0-%s-%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	for _, name := range []string{file, file + ".sha256sum"} {
		ts.Check(os.Remove(ts.MkAbs("mirror/" + name)))
	}
	found.(*upstream).publish(file, ".sha256sum", packed.String())
}
