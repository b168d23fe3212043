package main

import (
	"fmt"
	"go/types"
	"strings"
)

// promises describes a package's exported API in lines, such that a change that
// can break a user removes or alters a line, and other changes only add lines.
// So a struct has a line for each field, since it may gain some, while an
// interface has one line for all its methods, since it may not.
func promises(pkg *types.Package) []string {
	d := describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			d.object(object)
		}
	}
	return d.lines
}

type describer struct {
	pkg   *types.Package
	lines []string
}

func (d *describer) add(format string, args ...any) {
	d.lines = append(d.lines, d.pkg.Name()+": "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (d *describer) object(object types.Object) {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		d.add("const %s %s = %s", name, d.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", name, d.spell(object.Type()))
	case *types.Func:
		d.add("func %s%s", name, d.signature(object.Signature()))
	case *types.TypeName:
		if object.IsAlias() {
			d.add("type %s = %s", name, d.spell(types.Unalias(object.Type())))
		} else {
			d.namedType(object.Type())
		}
	}
}

func (d *describer) namedType(t types.Type) {
	name := d.spell(t)
	switch fields, isStruct := t.Underlying().(*types.Struct); {
	case isStruct:
		d.add("type %s struct", name)
		d.fields(name, fields)
		if types.Comparable(t) {
			d.add("type %s is comparable", name)
		}
	case isOption(t):
		d.add("type %s func(unexported)", name)
	default:
		d.add("type %s %s", name, d.spell(t.Underlying()))
	}

	// A pointer has the methods of its value too, but the reverse does not hold.
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		method, receiver := selection.Obj(), name
		if onValue.Lookup(d.pkg, method.Name()) == nil {
			receiver = "*" + name
		}
		if method.Exported() {
			d.add("func (%s) %s%s", receiver, method.Name(), d.signature(method.Type().(*types.Signature)))
		}
	}
}

// isOption reports whether t is a function of one unexported type. Users cannot
// write such a function, so its signature is free to change.
func isOption(t types.Type) bool {
	signature, ok := t.Underlying().(*types.Signature)
	if !ok || signature.Params().Len() != 1 {
		return false
	}
	param := signature.Params().At(0).Type()
	if pointer, ok := param.(*types.Pointer); ok {
		param = pointer.Elem()
	}
	named, ok := param.(*types.Named)
	return ok && named.Obj().Pkg() != nil && !named.Obj().Exported()
}

// fields keeps the tags, because JSON names are promises too.
func (d *describer) fields(owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field, tag := fields.Field(i), fields.Tag(i)
		if tag != "" {
			tag = "`" + tag + "`"
		}
		switch {
		case !field.Exported():
		case field.Embedded():
			d.add("type %s embeds %s %s", owner, d.spell(field.Type()), tag)
		default:
			d.add("field %s.%s %s %s", owner, field.Name(), d.spell(field.Type()), tag)
		}
	}
}

// spell writes a type without the names of its parameters, which may change.
func (d *describer) spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		return "func" + d.signature(t)
	case *types.Interface:
		var methods []string
		for method := range t.Methods() {
			if method.Exported() {
				methods = append(methods, method.Name()+d.signature(method.Signature()))
			} else {
				methods = append(methods, "unexported method")
			}
		}
		return "interface{ " + strings.Join(methods, "; ") + " }"
	}
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == d.pkg {
			return ""
		}
		return pkg.Name()
	})
}

func (d *describer) signature(s *types.Signature) string {
	params, results := d.spellEach(s.Params()), d.spellEach(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (d *describer) spellEach(variables *types.Tuple) []string {
	var spelled []string
	for variable := range variables.Variables() {
		spelled = append(spelled, d.spell(variable.Type()))
	}
	return spelled
}
