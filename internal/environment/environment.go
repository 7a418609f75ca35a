// Package environment holds what the operator of a process has asked of all its
// connections, whatever options the program itself gives.
package environment

import (
	"context"
	"crypto/fips140"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/rules"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// These are set before the program's own packages are initialised, or by a command before its first connection.
var (
	patched  func(*settings.Options) // what a patched standard library adds; nil without one
	imposed  func(*settings.Options) // what the operator asks; nil if that is nothing
	around   = rules.Surroundings{Tell: tell}
	book     *rules.Book // that of HYBRIDTLS_CONFIG
	deferred bool
)

var noOptions settings.Options

// Options applies the program's options in order, and then the environment's.
func Options[Option ~func(*settings.Options)](options []Option) *settings.Options {
	if len(options) == 0 && patched == nil && imposed == nil {
		return &noOptions
	}
	o := new(settings.Options)
	for _, apply := range options {
		if apply != nil {
			apply(o)
		}
	}
	if patched != nil {
		patched(o)
	}
	if imposed != nil && !o.Exempt {
		imposed(o)
	}
	return o
}

// Exempt is the option of a tool that makes classical handshakes on purpose, and carries no data over them.
func Exempt(o *settings.Options) { o.Exempt = true }

// Patch has every set of options told what a patched standard library can do.
func Patch(option func(*settings.Options)) { patched = option }

// Defer keeps [Start] from reading anything. It is for a program of which only some parts obey, and those call [Load].
func Defer() { deferred = true }

// Start is [Load] for the initialisation of a program, which it ends if that fails. In a rebuilt one
// that is not left to crypto/tls, it first calls prepare, which may change how certificates are parsed.
func Start(rebuilt bool, prepare func()) (v Variables) {
	var err error
	if around.InForce.Rebuilt = rebuilt; !deferred {
		v, err = variables()
	}
	if rebuilt && !v.Off() {
		prepare()
	}
	if err == nil && !deferred {
		_, err = Load()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "hybridtls:", safetext.Line(err.Error()))
		os.Exit(2)
	}
	return v
}

var variables = sync.OnceValues(func() (Variables, error) {
	return readVariables(trusted(os.Environ(), isSecureMode(), os.Stderr), fips140.Enabled())
})

// Load reads the variables and the file of rules, once, and imposes them.
var Load = sync.OnceValues(func() (Variables, error) {
	v, err := variables()
	if err != nil {
		return v, err
	}
	if v.warning != "" {
		fmt.Fprintln(os.Stderr, "hybridtls:", v.warning)
	}
	if v.offBy != "" {
		return v, v.checkRulesCanGo()
	}
	if !v.Any() {
		return v, nil
	}
	return v, v.impose()
})

// trusted returns no variables in secure mode, where whoever has set them has fewer rights than we do. An
// operator who has only given the program a capability must not believe that they are in force.
func trusted(environ []string, secure bool, stderr io.Writer) []string {
	if !secure {
		return environ
	}
	if values, err := ours(environ); values != nil || err != nil {
		fmt.Fprintln(stderr, "hybridtls: the HYBRIDTLS variables have no effect, because this program gains rights from setuid, setgid or "+
			"its file's capabilities; have its service manager grant those, or build a policy in with hybridgo -policy")
	}
	return nil
}

// checkRulesCanGo fails if leaving TLS to crypto/tls would let in a peer that the rules refuse.
func (v *Variables) checkRulesCanGo() error {
	if v.config == "" {
		return nil
	}
	f, err := rules.Read(v.config)
	if err != nil {
		return fmt.Errorf("HYBRIDTLS_CONFIG: %w", err)
	}
	if f.Rules.Policy > judge.Prefer || slices.ContainsFunc(f.Rules.List, func(r judge.Rule) bool { return r.Policy > judge.Prefer }) ||
		slices.ContainsFunc(f.Files, func(files rules.Files) bool { return files.Checks() }) {
		return fmt.Errorf("%s leaves TLS to crypto/tls, so the rules in %s cannot be enforced; unset one or the other", v.offBy, f.Path)
	}
	return nil
}

func (v *Variables) impose() (err error) {
	around.Floor = v.Policy
	for _, group := range v.groups {
		around.InForce.Groups = append(around.InForce.Groups, group.Name)
	}
	for _, scheme := range v.schemes {
		around.InForce.Schemes = append(around.InForce.Schemes, scheme.Name())
	}
	if name := v.report; name != "" {
		if name != "stderr" { // now, before the program can change its directory
			if name, err = filepath.Abs(name); err != nil {
				return err
			}
		}
		around.Log = journal.Open(name)
	}
	switch {
	case v.config != "":
		if book, err = rules.Open(context.Background(), v.config, surroundings()); err != nil {
			if errors.Is(err, os.ErrNotExist) && !errors.As(err, new(*rules.Error)) {
				err = fmt.Errorf("%w; name a file of rules, or unset the variable", err)
			}
			return fmt.Errorf("HYBRIDTLS_CONFIG: %w", err)
		}
	case around.Log != nil:
		around.Log.Note(journal.Event{Event: "start", InForce: new(surroundings().InForce)})
	}
	imposed = v.imposeOn
	return nil
}

func surroundings() rules.Surroundings {
	s := around
	s.InForce.Engine = buildinfo.Engine()
	s.InForce.Floor, s.InForce.Policy = judge.PolicyNames[s.Floor], judge.PolicyNames[s.Floor]
	return s
}

func (v *Variables) imposeOn(o *settings.Options) {
	o.Policy, o.HelloSize = max(o.Policy, v.Policy), max(o.HelloSize, v.helloSize)
	if v.groups != nil {
		o.Groups, o.KeyShares = v.groups, nil
	}
	if v.schemes != nil {
		o.Schemes = v.schemes
	}
	if v.announce {
		o.Announce = announcerFor(o.Pools)
	}
	if around.Log != nil {
		o.Logs = append(o.Logs, around.Log.Add)
	}
	if book != nil {
		book.AddTo(o)
	}
}

// OpenRules is [rules.Open] for a file that the program itself names. That may be the one in HYBRIDTLS_CONFIG.
func OpenRules(ctx context.Context, path string) (*rules.Book, error) {
	if absolute, err := filepath.Abs(path); err == nil && book != nil && absolute == book.File().Path {
		return book, nil
	}
	return rules.Open(ctx, path, surroundings())
}

// Rules returns those of HYBRIDTLS_CONFIG, or nil.
func Rules() *rules.Book { return book }

// TellBy has the messages of the rules that are opened from now on go to a program's own log, and not to stderr.
func TellBy(tell func(rules.Level, string)) { around.Tell = tell }

// tell keeps quiet about what goes well, since stderr is the program's.
func tell(level rules.Level, text string) {
	if level >= rules.Warning {
		journal.Say("%s", safetext.Line(text))
	}
}
