package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"
)

func promisesOf(t *testing.T, declarations string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return promises(pkg)
}

func TestCompare(t *testing.T) {
	for _, test := range []struct {
		name, before, after string
		want                error
	}{
		{"renamed parameter", "func F(a int) {}", "func F(b int) {}", nil},
		{"renamed callback parameter", "type T struct{ F func(a int) }", "type T struct{ F func(b int) }", nil},
		{"unexported names", "type T struct{ a int }", "type T struct{ b string }; func (T) m() {}; var v int", nil},
		{"inside of an option", "type a int; type O func(*a)", "type b int; type O func(b) error", nil},

		{"new function", "", "func F() {}", errUnrecorded},
		{"new field", "type T struct{ A int }", "type T struct{ A, B int }", errUnrecorded},
		{"new method", "type T int", "type T int; func (T) M() {}", errUnrecorded},

		{"removed function", "func F() {}", "", errIncompatible},
		{"parameter type", "func F(int) {}", "func F(int64) {}", errIncompatible},
		{"callback type", "type F func(error)", "type F func(error) bool", errIncompatible},
		{"variadic to slice", "func F(...int) {}", "func F([]int) {}", errIncompatible},
		{"new result", "func F() {}", "func F() error { return nil }", errIncompatible},
		{"constant value", `const C = "a"`, `const C = "b"`, errIncompatible},
		{"variable type", "var V error", "var V string", errIncompatible},
		{"removed field", "type T struct{ A, B int }", "type T struct{ A int }", errIncompatible},
		{"JSON name", "type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", errIncompatible},
		{"no longer embedded", "type E int; type T struct{ E }", "type E int; type T struct{ E E }", errIncompatible},
		{"no longer comparable", "type T struct{}", "type T struct{ b []byte }", errIncompatible},
		{"pointer receiver", "type T int; func (T) M() {}", "type T int; func (*T) M() {}", errIncompatible},
		{"new interface method", "type I interface{ A() }", "type I interface{ A(); B() }", errIncompatible},
		{"sealed interface", "type I interface{ A() }", "type I interface{ A(); b() }", errIncompatible},
	} {
		t.Run(test.name, func(t *testing.T) {
			if err := compare(promisesOf(t, test.before), promisesOf(t, test.after)); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}
