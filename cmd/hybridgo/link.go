package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

const (
	enginePackage = module + "/tlsext"
	hooksPackage  = module + "/internal/stdtls/rebuilt"
)

// engineStub starts the engine. It compiles only against one that knows this patch.
const engineStub = `package stub

import _ "` + enginePackage + `"
import "` + hooksPackage + `"

const _ = rebuilt.KnowsPatch1
`

// idleStub is for a program that cannot use TLS.
const idleStub = "package stub\n\nimport _ \"runtime\"\n"

// linkEngine adds the engine to the program that is about to be linked.
func linkEngine(t *toolCall) error {
	imports, err := t.imports()
	if err != nil {
		return err
	}
	info, err := parseModinfo(imports.modinfo)
	if err != nil {
		return err
	}
	stub := engineStub
	switch {
	case !imports.has("crypto/x509"):
		stub = idleStub
	case imports.has("crypto/tls/fipsonly"):
		return errors.New("the program imports crypto/tls/fipsonly, and the engine is not a validated module; build it without -all")
	case imports.has(hooksPackage): // the program has its own
		info.record(nil)
	case imports.has(enginePackage):
		return errors.New("the program imports a hybridtls that is too old for -all; upgrade it")
	default:
		modules, err := addEngine(t, imports, info)
		if err != nil {
			return fmt.Errorf("building the engine: %w", err)
		}
		info.record(modules)
	}
	if err := replaceStub(t, stub, imports); err != nil {
		return fmt.Errorf("%w\nuse the hybridgo of the hybridtls that the program imports, as \"go tool hybridgo\" does", err)
	}
	imports.modinfo = info.quoted()
	return t.setImports(imports)
}

// modinfo is what "go version -m" reads, between the marks by which it finds that.
type modinfo struct {
	*debug.BuildInfo
	start, end string
}

func parseModinfo(quoted string) (*modinfo, error) {
	const mark = 16
	text, err := strconv.Unquote(quoted)
	if err != nil || len(text) < 2*mark {
		return nil, errors.New("the linker has been given no build information")
	}
	end := len(text) - mark
	info, err := debug.ParseBuildInfo(text[mark:end])
	return &modinfo{info, text[:mark], text[end:]}, err
}

func (m *modinfo) quoted() string { return strconv.Quote(m.start + m.String() + m.end) }

func (m *modinfo) setting(key string) string {
	for _, s := range m.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// versionOf returns the version of a module in a build, or "" if that is unknown.
func versionOf(info *debug.BuildInfo, path string) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == path && m.Replace != nil {
			return m.Replace.Version
		}
		if m.Path == path {
			return m.Version
		}
	}
	return ""
}

// record lists the modules that we have added, so that scanners see them, and names the engine.
func (m *modinfo) record(added []*debug.Module) {
	for _, dep := range added {
		if versionOf(m.BuildInfo, dep.Path) != dep.Version {
			m.Deps = append(m.Deps, dep)
		}
	}
	slices.SortStableFunc(m.Deps, func(a, b *debug.Module) int { return strings.Compare(a.Path, b.Path) })
	version := versionOf(m.BuildInfo, module)
	if version == "" { // a test lists no dependencies
		version = "(devel)"
	}
	m.Settings = append(m.Settings, debug.BuildSetting{Key: "hybridtls.engine", Value: version})
}
