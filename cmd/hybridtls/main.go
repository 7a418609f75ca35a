// Hybridtls makes post-quantum certificates, and serves, inspects and measures
// post-quantum TLS and QUIC connections. Run "hybridtls help" for the commands.
//
// The exit status is 0 for success, 1 for a failure and 2 for wrong usage.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/hybridtls/hybridtls/cmd/hybridtls/internal/deferred"
	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/quicext"
)

func newRootCommand() *cobra.Command {
	root := commandGroup("hybridtls", "Hybrid post-quantum TLS and QUIC",
		newDemoCommand(),
		newListCommand(),
		newServeCommand(),
		newConnectCommand(),
		newCertCommand(),
		newECHCommand(),
		newMcElieceCommand(),
		newProbeCommand(),
		newSummaryCommand(),
		newInventoryCommand(),
		newBenchCommand(),
	)
	root.Version = version()
	root.Flags().Bool("version", false, "print the version, and how this program was built")
	return root
}

// version returns what the go command recorded of this module, and how it was built.
func version() string {
	module := cmp.Or(buildinfo.Own().Main.Version, "(unknown)")
	hook := "without"
	if quicext.Hooked() {
		hook = "with"
	}
	return fmt.Sprintf("%s, %s %s/%s, %s the QUIC hook", module, runtime.Version(), runtime.GOOS, runtime.GOARCH, hook)
}

func main() {
	// Handshakes do not need large UDP buffers, and quic-go's advice is not ours to print.
	os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	status := run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	journal.Flush()
	os.Exit(status)
}

const (
	statusFailure = 1
	statusUsage   = 2
)

// run executes one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args in the place of nil
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()

	started := false
	walk(root, func(cmd *cobra.Command) {
		if len(args) == 0 || !strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) { // which parses them twice
			cmd.Flags().VisitAll(allowOnce)
		}
		if cmd.Name() == "help" {
			cmd.Args = knownTopic
		}
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		}
		if runE := cmd.RunE; runE != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return runE(cmd, args)
			}
		}
	})
	cmd, err := dispatch(ctx, root, args)
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return statusFailure
	}
	fmt.Fprintln(stderr, "hybridtls:", safetext.Line(err.Error()))
	// What cobra refuses before a command starts is a flag or an argument.
	if errors.As(err, new(usageError)) || errors.As(err, new(outfile.NameError)) || !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return statusUsage
	}
	return statusFailure
}

// dispatch reports a mistyped command before cobra blames its flags or obeys its --help.
func dispatch(ctx context.Context, root *cobra.Command, args []string) (*cobra.Command, error) {
	cmd, rest, _ := root.Find(args)
	if cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") && !strings.HasPrefix(rest[0], cobra.ShellCompRequestCmd) {
		return cmd, needSubcommand(cmd, rest)
	}
	return root.ExecuteContextC(ctx)
}

// allowOnce makes it an error to repeat a flag that takes one value, which would otherwise keep only the last.
func allowOnce(flag *pflag.Flag) {
	switch flag.Value.(type) {
	case pflag.SliceValue, *repeatedFlag:
	default:
		flag.Value = &onceValue{Value: flag.Value}
		if flag.DefValue == "0s" { // which pflag leaves out of the help only for its own type
			flag.DefValue = "0"
		}
	}
}

type onceValue struct {
	pflag.Value
	given bool
}

func (v *onceValue) Set(text string) error {
	before := v.String()
	if err := v.Value.Set(text); err != nil {
		return err
	}
	if v.given && (v.Type() != "bool" || v.String() != before) {
		return errors.New("it takes one value, and has been given already")
	}
	v.given = true
	return nil
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// errReported ends a command with status 1 when its output has already said why.
var errReported = errors.New("failed")

// A usageError is a fault in the command line, and ends with status 2.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// commandGroup returns a command that only leads to others.
func commandGroup(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(subcommands...)
	return cmd
}

// needSubcommand runs for a group, where cobra would print the help and succeed.
func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if len(args) > 0 {
		return unknownName("command", args[0], names)
	}
	return usageErrorf("missing a command: one of %s", strings.Join(names, ", "))
}

func knownTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err == nil && len(rest) > 0 && cmd.HasSubCommands() {
		return needSubcommand(cmd, rest)
	}
	return err
}

// arguments requires exactly the named arguments, or more of the last if its name ends in "...".
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return usageErrorf("missing the argument %s", strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && !strings.HasSuffix(strings.Join(names, ""), "...") {
			return usageErrorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
