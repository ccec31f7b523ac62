package main

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"

	"github.com/urfave/cli/v2"
)

// jsonOf is the type of what a command prints with -o json. The command gives it to
// [outputFlag], from where the reference and the check for breaking changes take it.
type jsonOf[T any] struct {
	// with is the flag that asks for this report in place of the command's usual one.
	with string
}

type jsonReport interface {
	describe() (with string, report reflect.Type)
}

func (j jsonOf[T]) describe() (string, reflect.Type) { return j.with, reflect.TypeFor[T]() }

func (j jsonOf[T]) print(report *T) error { return j.encode(report, "  ") }

func (j jsonOf[T]) printLine(report *T) error { return j.encode(report, "") }

func (jsonOf[T]) encode(report *T, indent string) error {
	fillLists(reflect.ValueOf(report))
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// fillLists makes [] of each list that would be printed as null, which jq and the like cannot loop over.
func fillLists(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillLists(v.Elem())
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			return
		}
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for _, item := range v.Seq2() {
			fillLists(item)
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			if leftOut := strings.Contains(field.Tag.Get("json"), ",omit") && member.IsZero(); field.IsExported() && !leftOut {
				fillLists(member)
			}
		}
	}
}

func wantsJSON(c *cli.Context) bool { return c.String("output") == "json" }

func outputFlag(report jsonReport, more ...jsonReport) cli.Flag {
	flag := formatFlag("json")
	flag.reports = append([]jsonReport{report}, more...)
	return flag
}

func formatFlag(formats ...string) choiceFlag {
	formats = append([]string{"text"}, formats...)
	return choiceFlag{
		StringFlag: &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "text", Usage: "`FORMAT`: " + strings.Join(formats, ", ")},
		values:     formats,
	}
}
