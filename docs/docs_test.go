package docs_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func read(t *testing.T, patterns ...string) map[string]string {
	files := make(map[string]string)
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern)
		if len(names) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, name := range names {
			text := Must(os.ReadFile(name))
			files[name] = string(text)
		}
	}
	return files
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// Each paragraph of Go in the manual stands in a file that the tests compile.
func TestCodeComesFromTests(t *testing.T) {
	var tested strings.Builder
	for _, source := range read(t, "../*/example_test.go", "../examples/*/main.go", "../interop/prometheus_test.go") {
		tested.WriteString(squeeze(source))
	}
	for page, text := range read(t, "../README.md", "*.md") {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1)
		if len(blocks) == 0 && page == "../README.md" {
			t.Errorf("%s has no code", page)
		}
		for _, block := range blocks {
			for paragraph := range strings.SplitSeq(block[1], "\n\n") {
				if !strings.Contains(tested.String(), squeeze(paragraph)) {
					t.Errorf("%s has code that no test has:\n%s", page, paragraph)
				}
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinks(t *testing.T) {
	pages := read(t, "../*.md", "../docs/*.md", "../docs/spec/*.md", "../interop/*.md", "../interop/bogo/*.md")
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^)#: ]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// No package imports from a row of the map that is below its own.
func TestImportsFollowTheMap(t *testing.T) {
	const module = "github.com/hybridtls/hybridtls/"
	rows := make(map[string]int)
	_, table, _ := strings.Cut(read(t, "design.md")["design.md"], "| Folders |")
	table, _, _ = strings.Cut(table, "\n\n")
	for i, line := range strings.Split(table, "\n") {
		cell, _, _ := strings.Cut(line, " | ")
		for _, folder := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(cell, -1) {
			rows[module+folder[1]] = i
		}
	}
	rowOf := func(name string) int {
		for folder := name; folder != "."; folder = path.Dir(folder) {
			if row, ok := rows[folder]; ok {
				return row
			}
		}
		t.Fatalf("the map lacks %s", name)
		return 0
	}
	out := Must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output())
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		if strings.Contains(names[0], "test") { // a helper of tests, which may use anything
			continue
		}
		for _, name := range names[1:] {
			if strings.HasPrefix(name, module) && (rowOf(name) > rowOf(names[0]) || strings.Contains(name, "/internal/testing/")) {
				t.Errorf("%s imports %s", names[0], name)
			}
		}
	}
}
