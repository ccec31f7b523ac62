package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	licence = regexp.MustCompile(`(?i)^(licen[cs]e|copying)`)
	notice  = regexp.MustCompile(`(?i)^notice`)
)

// notices gathers the licences of the modules in the CLI and its agent, which ask to go with every copy.
func (r release) notices(s system) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
	cli, err := r.goFor(s, "list", "-deps", "-f", format, "./cmd/slipway")
	if err != nil {
		return nil, err
	}
	agent, err := r.goFor(system{"linux", "amd64"}, "list", "-deps", "-f", format, "./cmd/slipway-node")
	if err != nil {
		return nil, err
	}
	out := bytes.NewBufferString("Slipway contains these modules, and Go's standard library, whose licence is that of golang.org/x/sys.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(cli + agent))) {
		module, dir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return licence.MatchString(entry.Name()) }) {
			return nil, fmt.Errorf("%s has no licence file; find out whether it may be passed on", module)
		}
		for _, entry := range entries {
			if name := entry.Name(); !entry.IsDir() && (licence.MatchString(name) || notice.MatchString(name)) {
				text, err := os.ReadFile(filepath.Join(dir, name))
				if err != nil {
					return nil, err
				}
				fmt.Fprintf(out, "\n==== %s: %s\n\n%s", module, name, text)
			}
		}
	}
	return out.Bytes(), nil
}
