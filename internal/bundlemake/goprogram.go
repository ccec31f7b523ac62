package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// goProgram is built in a throwaway module that requires the real one, because `go install` refuses modules that
// have replace directives, and cannot build a main of our own.
type goProgram struct {
	name, version string
	// packages, all of one module, are built as they are, unless there is a main that imports them.
	packages      []string
	main          string
	tags, ldflags string
	cgo           bool
}

func (p goProgram) build(ctx context.Context, c *cache) (map[string]artifact, error) {
	env := []string{"GOWORK=off", "GOOS=linux", "GOARCH=" + runtime.GOARCH, "CGO_ENABLED=0"}
	if p.cgo {
		env = append(env, "CGO_ENABLED=1")
	}
	flags := []string{"-trimpath", "-buildvcs=false", "-tags=" + p.tags, "-ldflags=-s -w " + p.ldflags}
	inputs := []string{runtime.Version(), p.main, fmt.Sprintf("%q", [][]string{p.packages, env, flags})}

	return c.step(p.name+"-"+p.version, inputs, func(w workshop) error {
		if p.cgo && w.run(ctx, nil, "pkg-config", "--exists", "libseccomp") != nil {
			return fmt.Errorf("building %s needs gcc, pkg-config and static libraries of libc and libseccomp; "+
				"on Debian and Ubuntu, install gcc, libc6-dev, libseccomp-dev and pkg-config", p.name)
		}
		if err := w.run(ctx, env, "go", "mod", "init", "bundle/"+p.name); err != nil {
			return err
		}
		if len(p.packages) > 0 {
			get := []string{"go", "get"}
			for _, pkg := range p.packages {
				get = append(get, pkg+"@v"+p.version)
			}
			if err := w.run(ctx, env, get...); err != nil {
				return err
			}
		}
		targets := p.packages
		if p.main != "" {
			targets = []string{"."}
			if err := os.WriteFile(filepath.Join(w.scratch, "main.go"), []byte(p.main), 0o644); err != nil {
				return err
			}
		}
		build := append([]string{"go", "build", "-o", w.out + "/"}, flags...)
		return w.run(ctx, env, append(build, targets...)...)
	})
}

// under returns the paths of names, which are separated by spaces, in a folder of packages.
func under(folder, names string) []string {
	var paths []string
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, folder+"/"+name)
	}
	return paths
}

// withMain gives p a main package that ends with this source. It imports the first of p's packages by name, and the
// rest for their side effects.
func (p goProgram) withMain(source string) goProgram {
	p.main = fmt.Sprintf("package main\n\nimport %q\n", p.packages[0])
	for _, pkg := range p.packages[1:] {
		p.main += fmt.Sprintf("import _ %q\n", pkg)
	}
	p.main += source + "\n"
	return p
}
