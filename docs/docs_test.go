package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, patterns ...string) map[string]string {
	files := make(map[string]string)
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern)
		if len(names) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			files[name] = string(text)
		}
	}
	return files
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// Each paragraph of Go in these pages stands in a file that the tests run.
func TestCodeComesFromTests(t *testing.T) {
	var tested strings.Builder
	for _, source := range read(t, "../*/example_test.go", "../examples/*/main.go", "../interop/prometheus_test.go") {
		tested.WriteString(squeeze(source))
	}
	for page, text := range read(t, "../README.md", "choosing.md", "ech.md", "families.md", "migration.md", "plugins.md") {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1)
		if len(blocks) == 0 {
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

func TestLinks(t *testing.T) {
	for page, text := range read(t, "../*.md", "*.md") {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
