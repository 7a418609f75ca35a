// Api prints the exported API of the module in the current directory, one
// promise to a line. A line that disappears is a break: see CONTRIBUTING.md.
package main

import (
	"fmt"
	"go/types"
	"log"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/hybridtls/hybridtls/"

func main() {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, "./...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		log.Fatal("cannot load the packages: ", err)
	}
	var lines []string
	for _, p := range loaded {
		if p.Name == "main" || regexp.MustCompile(`/internal(/|$)`).MatchString(p.PkgPath) {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				for _, promise := range promises(object) {
					lines = append(lines, strings.TrimPrefix(p.PkgPath, module)+": "+promise)
				}
			}
		}
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

func promises(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprint("const ", object.Name(), " ", show(object.Type()), " = ", object.Val().ExactString())}
	case *types.Func:
		return []string{"func " + object.Name() + signature(object.Signature())}
	case *types.TypeName:
		return typePromises(object)
	}
	return []string{"var " + object.Name() + " " + show(object.Type())}
}

func typePromises(object *types.TypeName) (lines []string) {
	name := object.Name()
	if object.IsAlias() {
		return []string{"type " + name + " = " + show(types.Unalias(object.Type()))}
	}
	switch underlying := object.Type().Underlying().(type) {
	case *types.Interface: // on one line, since one more method breaks every implementation
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+signature(method.Signature()))
		}
		return []string{"type " + name + " interface { " + strings.Join(methods, "; ") + " }"}
	case *types.Struct:
		lines = append(lines, "type "+name+" struct")
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprint("field ", name, ".", field.Name(), " ", show(field.Type()), " ", underlying.Tag(i))))
			}
		}
	default:
		lines = append(lines, "type "+name+" "+show(underlying))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if function := method.Obj().(*types.Func); function.Exported() {
			lines = append(lines, "method "+name+"."+function.Name()+signature(function.Signature()))
		}
	}
	return lines
}

// signature leaves out the names of parameters, which may change.
func signature(s *types.Signature) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", v.Type()))
		}
		return types.NewTuple(variables...)
	}
	return strings.TrimPrefix(show(types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())), "func")
}

func show(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
