package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An edit is what is added to one file. Nothing is removed, and no line moves.
type edit struct {
	file       string
	source     []byte
	insertions []insertion // in the order of the source
}

type insertion struct {
	at          token.Position
	where, text string
}

func (e edit) apply() []byte {
	patched, done := fmt.Appendf(nil, "//line %s:1\n", e.file), 0
	for _, in := range e.insertions {
		patched = append(append(patched, e.source[done:in.at.Offset]...), in.text...)
		done = in.at.Offset
	}
	return append(patched, e.source[done:]...)
}

// plan returns the edits for the files of a package, or an error unless it
// finds exactly the declarations that it knows.
func (r recipe) plan(files []string) ([]edit, error) {
	missing := maps.Clone(r.additions)
	var edits []edit
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		e, err := r.planFile(file, missing)
		if err != nil {
			return nil, err
		}
		if len(e.insertions) > 0 {
			edits = append(edits, e)
		}
	}
	if len(missing) > 0 {
		return nil, unknownRelease("lacks " + strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return edits, nil
}

func unknownRelease(how string) error {
	return fmt.Errorf("this release's standard library %s, so it cannot be hooked; upgrade hybridtls", how)
}

func (r recipe) planFile(file string, missing map[string]string) (e edit, err error) {
	e.file = file
	if e.source, err = os.ReadFile(file); err != nil {
		return e, err
	}
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, file, e.source, parser.SkipObjectResolution)
	if err != nil {
		return e, err
	}
	var appendix string
	insert := func(where string, brace token.Pos, placeholders ...string) {
		if text, ok := missing[where]; ok && brace.IsValid() {
			e.insertions = append(e.insertions, insertion{positions.Position(brace + 1), where, strings.NewReplacer(placeholders...).Replace(text)})
			delete(missing, where)
			if name := r.appendices[where]; name != "" {
				appendix += embedded(name)
			}
		}
	}
	for node := range ast.Preorder(tree) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			if fields, ok := node.Type.(*ast.StructType); ok {
				insert(node.Name.Name, fields.Fields.Opening)
			}
		case *ast.FuncDecl:
			where, err := r.nameOf(node)
			if err != nil {
				return e, err
			}
			insert(where, openingBrace(where, node), placeholdersOf(node)...)
		}
	}
	if appendix != "" {
		e.insertions = append(e.insertions, insertion{positions.Position(tree.FileEnd), "the end", appendix})
	}
	return e, nil
}

// nameOf returns a function's name in a recipe. A method that would go round the engine is an error.
func (r recipe) nameOf(function *ast.FuncDecl) (string, error) {
	name := function.Name.Name
	if function.Recv == nil {
		return name, nil
	}
	owner := strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*")
	where := owner + "." + name
	if harmless, guarded := r.guarded[owner]; guarded && function.Name.IsExported() && r.additions[where] == "" && !slices.Contains(harmless, name) {
		return "", unknownRelease("has the unknown method " + where)
	}
	return where, nil
}

func openingBrace(where string, function *ast.FuncDecl) token.Pos {
	if function.Body == nil {
		return token.NoPos
	}
	if where != "Config.Clone" {
		return function.Body.Lbrace
	}
	for node := range ast.Preorder(function.Body) {
		if literal, ok := node.(*ast.CompositeLit); ok && literal.Type != nil && types.ExprString(literal.Type) == "Config" {
			return literal.Lbrace
		}
	}
	return token.NoPos
}

// placeholdersOf returns the pairs for a strings.Replacer.
func placeholdersOf(function *ast.FuncDecl) []string {
	parameters := names(function.Type.Params)
	pairs := []string{"$R", strings.Join(names(function.Recv), ""), "$P", strings.Join(parameters, ", ")}
	for i, name := range parameters {
		pairs = append(pairs, fmt.Sprint("$", i+1), name)
	}
	return pairs
}

func names(fields *ast.FieldList) (all []string) {
	if fields != nil {
		for _, field := range fields.List {
			for _, name := range field.Names {
				all = append(all, name.Name)
			}
		}
	}
	return all
}

// print shows what would be added to the standard library of the go command on PATH.
func (p patch) print(w io.Writer) error {
	root, err := goEnv("GOROOT")
	if err != nil {
		return err
	}
	var out bytes.Buffer
	for _, path := range slices.Sorted(maps.Keys(p)) {
		edits, err := p.planFolder(root, path)
		if err != nil {
			return err
		}
		for _, e := range edits {
			for _, in := range e.insertions {
				fmt.Fprintf(&out, "%s/%s:%d, in %s:\n", path, filepath.Base(e.file), in.at.Line, in.where)
				for line := range strings.Lines(strings.TrimSpace(in.text) + "\n") {
					out.WriteString("+ " + line)
				}
			}
		}
	}
	_, err = out.WriteTo(w)
	return err
}

// planFolder plans for all the files of a package, whatever their build constraints.
func (p patch) planFolder(root, path string) ([]edit, error) {
	dir := filepath.Join(root, "src", path)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".go") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return p[path].plan(files)
}
