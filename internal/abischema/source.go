package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// source is what reflection cannot see of package abi.
type source struct {
	docs      map[string]string // by "Type" or "Type.Field"
	constants map[string][]any  // by type
}

func readSource(dir string) (source, error) {
	src := source{docs: map[string]string{}, constants: map[string][]any{}}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return src, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") || strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, entry.Name()), nil, parser.ParseComments)
		if err != nil {
			return src, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				for _, spec := range decl.Specs {
					src.add(decl, spec)
				}
			}
		}
	}
	return src, nil
}

func (src source) add(decl *ast.GenDecl, spec ast.Spec) {
	line := func(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		src.docs[spec.Name.Name] = line(decl.Doc)
		if fields, ok := spec.Type.(*ast.StructType); ok {
			for _, field := range fields.Fields.List {
				for _, name := range field.Names {
					src.docs[spec.Name.Name+"."+name.Name] = line(field.Doc)
				}
			}
		}
	case *ast.ValueSpec:
		typeName, named := spec.Type.(*ast.Ident)
		for _, value := range spec.Values {
			if literal, ok := value.(*ast.BasicLit); ok && named {
				if text, err := strconv.Unquote(literal.Value); err == nil {
					src.constants[typeName.Name] = append(src.constants[typeName.Name], text)
				}
			}
		}
	}
}

// annotate adds the comments and constants, and lets the contract grow: objects
// take unknown members, and constants are examples rather than an enum.
func (src source) annotate(schema *jsonschema.Schema, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer:
		src.annotate(schema, t.Elem())
	case reflect.Map:
		src.annotate(schema.AdditionalProperties, t.Elem())
	case reflect.Slice:
		if schema.Items != nil { // nil for raw JSON
			src.annotate(schema.Items, t.Elem())
		}
	case reflect.String:
		schema.Examples = src.constants[t.Name()]
	case reflect.Struct:
		schema.AdditionalProperties = nil
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if member := schema.Properties[name]; member != nil {
				src.annotate(member, field.Type)
				member.Description = src.docs[t.Name()+"."+field.Name]
			}
		}
	}
}
