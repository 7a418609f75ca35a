package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// TestFlagsOnlyGrow holds the commands, flags and code points to api/command.txt.
func TestFlagsOnlyGrow(t *testing.T) {
	var current []string
	walk(newRootCommand(), func(cmd *cobra.Command) {
		current = append(current, cmd.CommandPath())
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			current = append(current, fmt.Sprint(cmd.CommandPath(), " --", flag.Name, " ", flag.Value.Type()))
		})
	})
	l := newListing()
	for _, a := range slices.Concat(l.Groups, l.Signatures) {
		current = append(current, fmt.Sprintf("algorithm %s 0x%04X", a.Name, a.CodePoint))
	}
	slices.Sort(current)

	const file = "../../api/command.txt"
	recorded := strings.FieldsFunc(string(orPanic(os.ReadFile(file))), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Fatalf("%q has gone, and programs may depend on it", line)
		}
	}
	if os.Getenv("HYBRIDTLS_UPDATE") != "" {
		os.WriteFile(file, []byte(strings.Join(current, "\n")+"\n"), 0o666)
	} else if len(current) != len(recorded) {
		t.Error("there are additions; record them by running this test with HYBRIDTLS_UPDATE=1")
	}
}
