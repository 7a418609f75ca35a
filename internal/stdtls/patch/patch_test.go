package patch

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

func goRoot(t *testing.T) string {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	return strings.TrimSpace(testenv.Go(t, ".", "env", "GOROOT"))
}

func TestPatchOnlyAdds(t *testing.T) {
	root := goRoot(t)
	var printed bytes.Buffer
	Succeed(Print(&printed, root))
	for path := range recipes {
		for _, e := range Must(planFolder(root, path)) {
			_, patched, _ := strings.Cut(string(e.apply()), "\n")
			for _, in := range e.insertions {
				patched = strings.Replace(patched, in.text, "", 1)
				for line := range strings.Lines(strings.TrimSpace(in.text)) {
					if !strings.Contains(printed.String(), "+ "+line) {
						t.Errorf("the printed patch lacks %q", line)
					}
				}
			}
			if patched != string(e.source) {
				t.Errorf("%s has changed in more than its insertions", e.file)
			}
		}
	}
}

// Some libraries reach the fields of a tls.Conn by their offsets.
func TestOurFieldsComeLast(t *testing.T) {
	grown := 0
	for _, e := range Must(planFolder(goRoot(t), "crypto/tls")) {
		for node := range ast.Preorder(Must(parser.ParseFile(token.NewFileSet(), e.file, e.apply(), 0))) {
			structure, ok := node.(*ast.StructType)
			if !ok {
				continue
			}
			afterOurs := false
			for _, name := range names(structure.Fields) {
				ours := strings.HasPrefix(name, "hybridtls")
				if afterOurs && !ours {
					t.Errorf("the field %s in %s has moved", name, e.file)
				}
				afterOurs = ours
			}
			if afterOurs {
				grown++
			}
		}
	}
	if grown != 3 {
		t.Errorf("%d structs end in our fields, want Config, Conn and QUICConn", grown)
	}
}

func TestUnknownReleaseIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		"func (c *QUICConn) Novelty() {}": "unknown method QUICConn.Novelty",
		"func (c *Conn) Novelty() {}":     "unknown method Conn.Novelty",
		"func Client() {}":                "lacks Config, Config.Clone, Conn,",
	} {
		file := filepath.Join(t.TempDir(), "new.go")
		Succeed(os.WriteFile(file, []byte("package tls\n"+source), 0o666))
		WantError(t, ErrorOf(Apply("crypto/tls", []string{file})), want)
	}
}

// A cached result of a test must not stand for a run under any of the manual's variables.
func TestEveryVariableReachesTheTestCache(t *testing.T) {
	manual := Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "rules.md")))
	variables := regexp.MustCompile(`HYBRIDTLS\w*`).FindAllString(string(manual), -1)
	if len(variables) == 0 {
		t.Fatal("the manual names no variable")
	}
	for _, name := range variables {
		if !strings.Contains(embedded("appendix/testdeps.go.txt"), `"`+name+`"`) {
			t.Errorf("appendix/testdeps.go.txt lacks %s", name)
		}
	}
}
