package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway/slipway/host/internal/outside"
)

const maxFileSize = 1 << 20

// readText returns a file as UTF-8 with LF line ends and no byte-order mark.
func readText(path string) (string, *Problem) {
	data, err := outside.Computer().ReadStart(path, maxFileSize+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", &Problem{Message: "no such file", Mend: "write one with `slipway init PROVIDER`, or name another with -f"}
	case err != nil && isFolder(path):
		return "", &Problem{Message: "is a folder", Mend: "name the file, as in -f " + filepath.Join(path, "cluster.toml")}
	case err != nil:
		return "", &Problem{Message: "cannot be read: " + cause(err), Mend: "check the path and its permissions"}
	}
	return textOf(data)
}

// textOf is [readText] for a file's content.
func textOf(data []byte) (string, *Problem) {
	if len(data) > maxFileSize {
		return "", &Problem{Message: "is larger than the limit of 1 MiB", Mend: "check that this is the cluster file"}
	}

	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		var err error
		if data, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err != nil {
			return "", &Problem{Message: "is not valid UTF-16: " + err.Error(), Mend: "save it as UTF-8"}
		}
	}
	text := strings.ReplaceAll(strings.TrimLeft(string(data), "\ufeff"), "\r\n", "\n")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", &Problem{Line: number, Message: "this line is not UTF-8 text", Mend: "save the file as UTF-8"}
		}
	}
	return text, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// cause is a file system error without the path, which the caller has shown.
func cause(err error) string {
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		err = pe.Err
	}
	return err.Error()
}

// resolve makes path absolute, from the folder dir or from "~".
func resolve(dir, path string) (string, error) {
	rest, tilde := strings.CutPrefix(path, "~")
	switch {
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case !tilde:
		return filepath.Abs(filepath.Join(dir, path))
	case rest != "" && !os.IsPathSeparator(rest[0]):
		return "", fmt.Errorf("%s names another user's home folder", quote(path))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot expand ~: %w", err)
	}
	return filepath.Abs(filepath.Join(home, rest))
}
