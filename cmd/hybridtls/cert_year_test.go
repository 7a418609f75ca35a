package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// TestYearOfACA runs the console blocks of the manual's page. "..." in their output
// stands for any text, and a command must fail if its output is an error.
func TestYearOfACA(t *testing.T) {
	if testing.Short() {
		t.Skip("derives many keys from a password")
	}
	page := strings.ReplaceAll(string(Must(os.ReadFile("../../docs/running-a-ca.md"))), "\r\n", "\n")
	t.Chdir(t.TempDir())
	PutFile("password", "correct horse\n")
	steps := regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`\n].*\n)*)").FindAllStringSubmatch(page, -1)
	if len(steps) == 0 || len(steps) != strings.Count(page, "\n$") {
		t.Fatalf("found %d commands", len(steps))
	}
	for _, step := range steps {
		args := regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(step[1], -1)
		for i := range args {
			args[i] = strings.Trim(args[i], `"`)
		}
		if args[0] == "cat" {
			var joined []byte
			for _, name := range args[1:slices.Index(args, ">")] {
				joined = append(joined, Must(os.ReadFile(name))...)
			}
			PutFile(args[len(args)-1], joined)
			continue
		}
		status, out := execute(t, args[1:]...)
		want := strings.NewReplacer(`\.\.\.`, ".*", " ", " *").Replace(regexp.QuoteMeta(step[2]))
		if (status != 0) != strings.HasPrefix(step[2], "hybridtls:") || !regexp.MustCompile("(?m)^"+want).MatchString(strings.ReplaceAll(out, `\`, "/")) {
			t.Fatalf("%s\ngave status %d and\n%swant\n%s", step[1], status, out, step[2])
		}
	}
	if status, out := execute(t, "cert", "export", "--cert", "db-4.pem", "--key", "db.key", "--out", "db.p12", "--password-file", "password"); status != 0 {
		t.Errorf("the first key does not fit the last certificate: %s", out)
	}
}
