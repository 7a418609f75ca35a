// Package rules reads a file of rules, and follows it and the files that it names while a program runs.
package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/report"
)

// MaxSize is the limit on a file of rules, and is enough for several thousand.
const MaxSize = 1 << 20

// A File is what a file of rules says. Its paths are absolute.
type File struct {
	Path    string
	Digest  [sha256.Size]byte
	Rules   *judge.Rules
	Files   []Files // those of each rule
	Report  string  // a path, or "stderr"
	Metrics string

	lines lines
}

// Files are those that one rule names.
type Files struct {
	Roots, CRLs []string
	PartialCRLs bool
	Cert, Key   string
	Anchors     []anchor.ID // that we name to the peer

	digests report.RuleFiles
}

// AddDigests appends those of the files of the rules that have matched.
func (f *File) AddDigests(to report.RuleFiles, match judge.Match) report.RuleFiles {
	for _, i := range match.Rules {
		to.Trust += f.Files[i].digests.Trust
		to.Chain += f.Files[i].digests.Chain
	}
	return to
}

func digest(names ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", names))
	return hex.EncodeToString(sum[:6])
}

// Checks reports whether the rule holds the peer's chain to anything.
func (f *Files) Checks() bool { return len(f.Roots)+len(f.CRLs) > 0 }

// document is the file as TOML has it. A pointer or a list is nil unless its key is there.
type document struct {
	Policy  *string `toml:"policy"`
	Report  *string `toml:"report"`
	Metrics *string `toml:"metrics"`
	Rules   []entry `toml:"rule"`
}

type entry struct {
	Name       *string         `toml:"name"`
	Role       *string         `toml:"role"`
	Hosts      []string        `toml:"hosts"`
	Addresses  []string        `toml:"addresses"`
	Ports      []int           `toml:"ports"`
	Policy     *string         `toml:"policy"`
	Until      *toml.LocalDate `toml:"until"`
	Roots      []string        `toml:"roots"`
	CRLs       []string        `toml:"crls"`
	CRLPartial bool            `toml:"crl_partial"`
	Cert       *string         `toml:"cert"`
	Key        *string         `toml:"key"`
	Anchors    []string        `toml:"trust_anchors"`
}

// An Error is a fault at one line of a file. Its Reason may quote the file.
type Error struct {
	Path   string
	Line   int
	Reason error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Reason) }
func (e *Error) Unwrap() error { return e.Reason }

// Read reads and checks a file, but opens none of those that it names.
func Read(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is [Read] for the content of the file at an absolute path.
func Parse(path string, data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is over the limit of %d bytes for a file of rules", path, MaxSize)
	}
	f := &File{Path: path, Digest: sha256.Sum256(data)}
	text, err := safetext.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := f.findKeys(text); err != nil {
		return nil, err
	}
	var doc document
	err = toml.Unmarshal(text, &doc)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		return nil, &Error{path, line, f.lines.explain(line, fault)}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(f.lines) == 0 {
		return nil, &Error{path, 1, errors.New(`the file is empty; to ask for nothing, write policy = "prefer"`)}
	}
	if err := f.convert(&doc); err != nil {
		return nil, err
	}
	return f, nil
}

// top stands for the rule's position in the keys that are not a rule's.
const top = -1

// fault returns an error at the line of a key, or else of its rule.
func (f *File) fault(rule int, key, format string, args ...any) error {
	return &Error{f.Path, cmp.Or(f.lines[keyAt{rule, key}], f.lines[keyAt{rule, ""}]), fmt.Errorf(format, args...)}
}

func (f *File) convert(doc *document) error {
	policy, err := f.policy(top, doc.Policy, judge.Prefer)
	if err != nil {
		return err
	}
	if f.Report, err = f.path(top, "report", doc.Report); err != nil {
		return err
	}
	if doc.Report != nil && *doc.Report == "stderr" {
		f.Report = "stderr"
	}
	if f.Metrics, err = f.path(top, "metrics", doc.Metrics); err != nil {
		return err
	}
	list, names := make([]judge.Rule, len(doc.Rules)), make(map[string]bool)
	f.Files = make([]Files, len(doc.Rules))
	for i := range doc.Rules {
		if list[i], err = f.rule(i, &doc.Rules[i], policy); err != nil {
			return err
		}
		if f.Files[i], err = f.files(i, &doc.Rules[i]); err != nil {
			return err
		}
		if names[list[i].Name] {
			return f.fault(i, "name", "an earlier rule has the name %q too; give each its own, so that reports can tell them apart", list[i].Name)
		}
		names[list[i].Name] = true
	}
	f.Rules = judge.NewRules(list, policy)
	return cmp.Or(f.checkOutputs(), f.checkExceptions())
}

func (f *File) policy(rule int, name *string, otherwise judge.Policy) (judge.Policy, error) {
	if name == nil {
		return otherwise, nil
	}
	i := slices.Index(judge.PolicyNames, *name)
	if i < 0 {
		return 0, f.fault(rule, "policy", "unknown policy %q; the valid ones are %s", *name, strings.Join(judge.PolicyNames, ", "))
	}
	return judge.Policy(i), nil
}

// path returns "" for a key that is absent.
func (f *File) path(rule int, key string, value *string) (string, error) {
	switch {
	case value == nil:
		return "", nil
	case *value == "":
		return "", f.fault(rule, key, "%s has an empty name of a file; name one, or remove the key", key)
	case filepath.IsAbs(*value):
		return filepath.Clean(*value), nil
	}
	return filepath.Join(filepath.Dir(f.Path), *value), nil
}

func (f *File) paths(rule int, key string, values []string) (paths []string, err error) {
	paths = slices.Clone(values)
	for i := range paths {
		if paths[i], err = f.path(rule, key, &values[i]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (f *File) files(i int, e *entry) (files Files, err error) {
	var faults [4]error
	files.Roots, faults[0] = f.paths(i, "roots", e.Roots)
	files.CRLs, faults[1] = f.paths(i, "crls", e.CRLs)
	files.Cert, faults[2] = f.path(i, "cert", e.Cert)
	files.Key, faults[3] = f.path(i, "key", cmp.Or(e.Key, e.Cert))
	if files.Anchors, err = anchor.ParseIDs(e.Anchors); err != nil {
		return files, f.fault(i, "trust_anchors", "%w", err)
	}
	if files.Checks() {
		files.digests.Trust = digest(e.Roots, e.CRLs, e.CRLPartial)
	}
	if e.Anchors != nil { // which change the chain that the peer sends
		files.digests.Trust += digest(e.Anchors)
	}
	if e.Cert != nil {
		files.digests.Chain = digest(*e.Cert)
	}
	switch files.PartialCRLs = e.CRLPartial; {
	case e.Key != nil && e.Cert == nil:
		return files, f.fault(i, "key", "key needs cert, the file of its chain")
	case files.PartialCRLs && !files.Checks():
		return files, f.fault(i, "crl_partial", "crl_partial needs crls, or roots whose files hold lists")
	case e.Until != nil && files.Checks():
		return files, f.fault(i, "until", "until is for exceptions, and the check of roots or crls must not lapse; remove it, or give that check a rule of its own")
	}
	return files, cmp.Or(faults[:]...)
}

// checkOutputs keeps a slip from writing over a file that we read.
func (f *File) checkOutputs() error {
	inputs := []string{f.Path}
	for _, files := range f.Files {
		inputs = append(append(append(inputs, files.Roots...), files.CRLs...), files.Cert, files.Key)
	}
	if f.Report != "" && slices.Contains(inputs, f.Report) {
		return f.fault(top, "report", "report names a file that is in other use; give it one of its own")
	}
	if f.Metrics != "" && (slices.Contains(inputs, f.Metrics) || f.Metrics == f.Report) {
		return f.fault(top, "metrics", "metrics names a file that is in other use; give it one of its own")
	}
	return nil
}
