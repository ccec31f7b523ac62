package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/plaintext"
)

const maxFileSize = 1 << 20

// readText returns a file as UTF-8 with LF line ends and no byte-order mark.
func readText(path string) (string, *Problem) {
	data, err := outside.Computer().ReadStart(path, maxFileSize+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", &Problem{Message: "no such file", Mend: mendMissing(path)}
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

	text := strings.ReplaceAll(string(plaintext.Decode(data)), "\r\n", "\n")
	if strings.HasPrefix(text, `{\rtf`) {
		return "", &Problem{Message: "is rich text (RTF)", Mend: "save it as plain text"}
	}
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

// mendMissing looks for the file in other letter case, or with the ending that Notepad adds.
func mendMissing(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // a folder that cannot be read has none
	for _, entry := range entries {
		if name := entry.Name(); name != filepath.Base(path) && strings.EqualFold(strings.TrimSuffix(name, ".txt"), filepath.Base(path)) {
			return "there is a " + quote(name) + ": rename that, or name it with -f"
		}
	}
	return "write one with `slipway init PROVIDER`, or name another with -f"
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
