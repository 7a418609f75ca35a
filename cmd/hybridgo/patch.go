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

// appendix follows the file that declares QUICConn.
const appendix = `
type hybridtlsEngine interface {
	Start(context.Context) error
	NextEvent() QUICEvent
	Close() error
	HandleData(QUICEncryptionLevel, []byte) error
	SendSessionTicket(QUICSessionTicketOptions) error
	StoreSession(*SessionState) error
	ConnectionState() ConnectionState
	SetTransportParameters([]byte)
}

func (c *Config) SetHybridTLSEngine(open func(config *QUICConfig, isClient bool) any) { c.hybridtls = open }

func hybridtlsOpen(config *QUICConfig, isClient bool) *QUICConn {
	if config.TLSConfig == nil || config.TLSConfig.hybridtls == nil {
		return nil
	}
	return &QUICConn{hybridtls: config.TLSConfig.hybridtls(config, isClient).(hybridtlsEngine)}
}
`

// additions has the text that goes just inside the opening brace of each
// declaration. $R is the receiver and $P the parameters.
var additions = map[string]string{
	"Config":       "hybridtls func(*QUICConfig, bool) any;",
	"Config.Clone": "hybridtls: $R.hybridtls,", // in the literal that it returns
	"QUICConn":     "hybridtls hybridtlsEngine;",
	"QUICClient":   "if q := hybridtlsOpen($P, true); q != nil { return q };",
	"QUICServer":   "if q := hybridtlsOpen($P, false); q != nil { return q };",

	"QUICConn.Start":                  "if $R.hybridtls != nil { return $R.hybridtls.Start($P) };",
	"QUICConn.NextEvent":              "if $R.hybridtls != nil { return $R.hybridtls.NextEvent() };",
	"QUICConn.Close":                  "if $R.hybridtls != nil { return $R.hybridtls.Close() };",
	"QUICConn.HandleData":             "if $R.hybridtls != nil { return $R.hybridtls.HandleData($P) };",
	"QUICConn.SendSessionTicket":      "if $R.hybridtls != nil { return $R.hybridtls.SendSessionTicket($P) };",
	"QUICConn.StoreSession":           "if $R.hybridtls != nil { return $R.hybridtls.StoreSession($P) };",
	"QUICConn.ConnectionState":        "if $R.hybridtls != nil { return $R.hybridtls.ConnectionState() };",
	"QUICConn.SetTransportParameters": "if $R.hybridtls != nil { $R.hybridtls.SetTransportParameters($P); return };",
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

// plan returns the edits for the files of crypto/tls, or an error unless it
// finds exactly the declarations that it knows.
func plan(files []string) ([]edit, error) {
	missing := maps.Clone(additions)
	var edits []edit
	for _, file := range files {
		e, err := planFile(file, missing)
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
	return fmt.Errorf("this release's crypto/tls %s, so it cannot be hooked; upgrade hybridtls", how)
}

func planFile(file string, missing map[string]string) (e edit, err error) {
	e.file = file
	if e.source, err = os.ReadFile(file); err != nil {
		return e, err
	}
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, file, e.source, parser.SkipObjectResolution)
	if err != nil {
		return e, err
	}
	insert := func(where string, brace token.Pos, replacements ...string) {
		if text, ok := missing[where]; ok && brace.IsValid() {
			e.insertions = append(e.insertions, insertion{positions.Position(brace + 1), where, strings.NewReplacer(replacements...).Replace(text)})
			delete(missing, where)
		}
	}
	for node := range ast.Preorder(tree) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			if fields, ok := node.Type.(*ast.StructType); ok {
				insert(node.Name.Name, fields.Fields.Opening)
			}
		case *ast.FuncDecl:
			where := node.Name.Name
			if node.Recv != nil {
				where = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*") + "." + where
			}
			if strings.HasPrefix(where, "QUICConn.") && node.Name.IsExported() && additions[where] == "" {
				return e, unknownRelease("has the unknown method " + where)
			}
			insert(where, openingBrace(where, node), "$R", names(node.Recv), "$P", names(node.Type.Params))
		}
	}
	if slices.ContainsFunc(e.insertions, func(in insertion) bool { return in.where == "QUICConn" }) {
		e.insertions = append(e.insertions, insertion{positions.Position(tree.FileEnd), "the end", appendix})
	}
	return e, nil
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

func names(fields *ast.FieldList) string {
	var all []string
	if fields != nil {
		for _, field := range fields.List {
			for _, name := range field.Names {
				all = append(all, name.Name)
			}
		}
	}
	return strings.Join(all, ", ")
}

// printPatch shows what would be added to the crypto/tls of the go command on PATH.
func printPatch(w io.Writer) error {
	root, err := goEnv("GOROOT")
	if err != nil {
		return err
	}
	dir := filepath.Join(root, "src", "crypto", "tls")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			files = append(files, filepath.Join(dir, name))
		}
	}
	edits, err := plan(files)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	for _, e := range edits {
		for _, in := range e.insertions {
			fmt.Fprintf(&out, "crypto/tls/%s:%d, in %s:\n", filepath.Base(e.file), in.at.Line, in.where)
			for line := range strings.Lines(strings.TrimSpace(in.text) + "\n") {
				out.WriteString("+ " + line)
			}
		}
	}
	_, err = out.WriteTo(w)
	return err
}
