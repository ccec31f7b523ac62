package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// exportedAPI lists all that another module can use of the one in dir.
func exportedAPI(t *testing.T, dir string) []string {
	list := func(args ...string) (rows [][]string) {
		cmd := exec.Command("go", append([]string{"list", "-trimpath", "-buildvcs=false"}, args...)...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), t.Output()
		out, err := cmd.Output()
		check(t, err)
		for line := range strings.Lines(string(out)) {
			rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		}
		return rows
	}
	a := api{module: list("-m")[0][0], seen: map[*types.TypeName]bool{}}
	var public []string
	for _, row := range list("-e", "-find", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{"\t"}}{{.Dir}}{{end}}`, "./...") {
		if !slices.Contains(strings.Split(row[0], "/"), "internal") {
			public = append(public, row[0])
			_, err := os.ReadDir(row[1]) // go test reuses a result until something that the test itself opened changes
			check(t, err)
		}
	}
	compiled := map[string]string{}
	for _, row := range list(append([]string{"-export", "-f", "{{.ImportPath}}\t{{.Export}}"}, public...)...) {
		compiled[row[0]] = row[1]
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		pkg, err := packages.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				a.object(object)
			}
		}
	}
	return a.lines
}

type api struct {
	module string
	seen   map[*types.TypeName]bool
	lines  []string
}

func (a *api) add(format string, args ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, args...))
}

func (a *api) qualify(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), a.module+"/") }

func (a *api) name(object types.Object) string { return a.qualify(object.Pkg()) + "." + object.Name() }

func (a *api) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		a.add("%s: const %s = %s", a.name(object), a.text(object.Type()), object.Val().ExactString())
	case *types.Var:
		a.add("%s: var %s", a.name(object), a.text(object.Type()))
	case *types.Func:
		a.add("%s: %s", a.name(object), a.text(object.Type()))
	case *types.TypeName:
		if alias, ok := object.Type().(*types.Alias); ok {
			a.add("%s: type%s = %s", a.name(object), a.parameters(alias.TypeParams()), a.text(alias.Rhs()))
		} else {
			a.named(object.Type().(*types.Named))
		}
	}
}

// named lists a type of the module's. One that is hidden counts too, once something exported leads to it.
func (a *api) named(t *types.Named) {
	object := t.Obj()
	if a.seen[object] || object.Pkg() == nil || !strings.HasPrefix(object.Pkg().Path()+"/", a.module+"/") {
		return
	}
	a.seen[object] = true
	name, kind := a.name(object), "struct"
	if fields, ok := t.Underlying().(*types.Struct); ok {
		a.fields(name, fields, nil)
	} else {
		kind = a.text(t.Underlying()) // an interface is one line, since a new method breaks those who implement it
	}
	a.add("%s: type%s %s", name, a.parameters(t.TypeParams()), kind)
	// Each method of a value is one of its pointer too, so only the move to a pointer loses a line.
	for receiver, set := range map[string]*types.MethodSet{"method": types.NewMethodSet(t), "method of a pointer": types.NewMethodSet(types.NewPointer(t))} {
		for method := range set.Methods() {
			if method.Obj().Exported() {
				a.add("%s.%s: %s %s", name, method.Obj().Name(), receiver, a.text(method.Type()))
			}
		}
	}
}

// fields goes into a hidden embedded struct, whose exported fields can be selected.
func (a *api) fields(owner string, t *types.Struct, within []*types.Struct) {
	for field := range t.Fields() {
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		switch promoted, _ := inner.Underlying().(*types.Struct); {
		case field.Exported() && field.Embedded():
			a.add("%s.%s: embedded %s", owner, field.Name(), a.text(field.Type()))
		case field.Exported():
			a.add("%s.%s: field %s", owner, field.Name(), a.text(field.Type()))
		case field.Embedded() && promoted != nil && !slices.Contains(within, promoted):
			a.fields(owner, promoted, append(within, t))
		}
	}
}

// text writes a type without the names of parameters, which may change.
func (a *api) text(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		a.named(t.Origin())
		for argument := range t.TypeArgs().Types() {
			a.text(argument)
		}
	case *types.Pointer:
		return "*" + a.text(t.Elem())
	case *types.Slice:
		return "[]" + a.text(t.Elem())
	case *types.Map:
		return "map[" + a.text(t.Key()) + "]" + a.text(t.Elem())
	case interface{ Elem() types.Type }:
		a.text(t.Elem())
	case *types.Signature:
		return strings.TrimSuffix("func"+a.parameters(t.TypeParams())+a.tuple(t.Params(), t.Variadic())+" "+a.tuple(t.Results(), false), " ()")
	case *types.Interface:
		if t.IsMethodSet() && t.NumMethods() > 0 {
			var methods []string
			for method := range t.Methods() {
				if method.Exported() {
					methods = append(methods, method.Name()+strings.TrimPrefix(a.text(method.Type()), "func"))
				} else {
					methods = append(methods, "hidden methods")
				}
			}
			return "interface{" + strings.Join(sorted(methods), "; ") + "}"
		}
		if t.Empty() {
			return "any"
		}
	}
	return types.TypeString(types.Unalias(t), a.qualify)
}

func (a *api) tuple(t *types.Tuple, variadic bool) string {
	var parts []string
	for v := range t.Variables() {
		parts = append(parts, a.text(v.Type()))
	}
	if last := len(parts) - 1; variadic {
		parts[last] = "..." + strings.TrimPrefix(parts[last], "[]")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func (a *api) parameters(list *types.TypeParamList) string {
	var parts []string
	for p := range list.TypeParams() {
		parts = append(parts, p.Obj().Name()+" "+a.text(p.Constraint()))
	}
	if parts == nil {
		return ""
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
