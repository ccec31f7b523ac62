package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Literals returns the strings that match pattern in the Go code at or below some paths from the module's root,
// leaving out tests. It finds the names that no type lists, such as those of environment variables.
func Literals(t testing.TB, pattern string, paths ...string) (found []string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	read := func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok {
				if text, err := strconv.Unquote(literal.Value); err == nil && wanted.MatchString(text) {
					found = append(found, text)
				}
			}
			_, isImport := node.(*ast.ImportSpec)
			return !isImport
		})
		return nil
	}
	for _, path := range paths {
		if err := filepath.WalkDir(inModule(t, path), read); err != nil {
			t.Fatal(err)
		}
	}
	return sorted(found)
}
