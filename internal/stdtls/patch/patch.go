// Package patch has all that hybridgo adds to the standard library. The additions do
// nothing until the engine turns them on, through package stock.
package patch

import (
	"bytes"
	"crypto/sha256"
	"embed"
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

// Releases are those whose standard library the patch has been tested against.
var Releases = []string{"go1.26", "go1.27"}

// Apply returns the new text of those files of a package that the patch changes.
func Apply(path string, files []string) (map[string][]byte, error) {
	r, ok := recipes[path]
	if !ok {
		return nil, nil
	}
	edits, err := r.plan(files)
	patched := make(map[string][]byte)
	for _, e := range edits {
		patched[e.file] = e.apply()
	}
	return patched, err
}

//go:embed appendix patch.go
var source embed.FS

// Identity changes whenever [Apply] could give another result.
func Identity() string {
	text := fmt.Append(nil, recipes, embedded("patch.go"))
	for _, path := range slices.Sorted(maps.Keys(recipes)) {
		for _, name := range slices.Sorted(maps.Values(recipes[path].appendices)) {
			text = append(text, embedded(name)...)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func embedded(name string) string {
	text, err := source.ReadFile(name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(text)
}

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
	insert := func(where string, after token.Pos, placeholders ...string) {
		if text, ok := missing[where]; ok && after.IsValid() {
			e.insertions = append(e.insertions, insertion{positions.Position(after + 1), where, strings.NewReplacer(placeholders...).Replace(text)})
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
				insert(node.Name.Name, fields.Fields.Closing-1)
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

// Print shows what would be added to the standard library in a GOROOT.
func Print(w io.Writer, root string) error {
	var out bytes.Buffer
	for _, path := range slices.Sorted(maps.Keys(recipes)) {
		edits, err := planFolder(root, path)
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
	_, err := out.WriteTo(w)
	return err
}

// planFolder plans for all the files of a package, whatever their build constraints.
func planFolder(root, path string) ([]edit, error) {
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
	return recipes[path].plan(files)
}
