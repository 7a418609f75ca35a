package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
)

const (
	enginePackage = module + "/tlsext"
	hooksPackage  = module + "/internal/stdtls/rebuilt"
	stockPackage  = module + "/internal/stdtls/stock"
	floorPackage  = module + "/internal/environment"
	floorVariable = floorPackage + ".floor"
)

// engineStub starts the engine. It compiles only against one that knows this patch.
const engineStub = `package stub

import _ "` + enginePackage + `"
import "` + hooksPackage + `"

const _ = rebuilt.KnowsPatch2
`

// idleStub is for a program without an engine.
const idleStub = "package stub\n\nimport _ \"runtime\"\n"

// link gives the stub its content, and under -all makes the engine the program's default.
func (o options) link(t *toolCall) error {
	imports, err := t.imports()
	if err != nil {
		return err
	}
	if o.all && imports.has("crypto/x509") {
		if err := o.rebuild(t, imports); err != nil {
			return err
		}
	}
	stub := idleStub
	if imports.has(enginePackage) {
		stub = engineStub
	}
	if err := replaceStub(t, stub, imports); err != nil {
		return fmt.Errorf("%w\nuse the hybridgo of the hybridtls that the program imports, as \"go tool hybridgo\" does", err)
	}
	return t.setImports(imports)
}

// rebuild is all that -all does.
func (o options) rebuild(t *toolCall, imports *importConfig) error {
	info, err := parseModinfo(imports.modinfo)
	if err != nil {
		return err
	}
	for experiment := range strings.SplitSeq(info.setting("GOEXPERIMENT"), ",") {
		if strings.HasSuffix(experiment, "crypto") && !strings.HasPrefix(experiment, "no") { // boringcrypto, or a fork's systemcrypto
			return fmt.Errorf("GOEXPERIMENT=%s asks for a validated module, and the engine is not one; build without the one or without -all", experiment)
		}
	}
	var added []*debug.Module
	if !imports.has(enginePackage) {
		if added, err = addEngine(t, imports, info); err != nil {
			return fmt.Errorf("building the engine: %w", err)
		}
	}
	info.record(added)
	setString(t, stockPackage+".all", "true")
	if o.policy != "" {
		// The linker would pass over a variable that is not there.
		archive, _ := os.ReadFile(imports.archives[floorPackage])
		if !bytes.Contains(archive, []byte(floorVariable)) {
			return errors.New("the program's engine cannot take -policy; upgrade the hybridtls that it imports")
		}
		setString(t, floorVariable, o.policy)
		info.Settings = append(info.Settings, debug.BuildSetting{Key: "hybridtls.policy", Value: o.policy})
	}
	imports.modinfo = info.quoted()
	return nil
}

// setString has the linker set a variable. The last -X counts, and the last argument is the program.
func setString(t *toolCall, variable, value string) {
	t.args = slices.Insert(t.args, len(t.args)-1, "-X="+variable+"="+value)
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

func (m *modinfo) setting(key string) string  { return buildinfo.Setting(m.BuildInfo, key) }
func (m *modinfo) version(path string) string { return buildinfo.Version(m.BuildInfo, path) }

// record lists the modules that we have added, so that scanners see them, and names the engine.
func (m *modinfo) record(added []*debug.Module) {
	for _, dep := range added {
		if m.version(dep.Path) != dep.Version {
			m.Deps = append(m.Deps, dep)
		}
	}
	slices.SortStableFunc(m.Deps, func(a, b *debug.Module) int { return strings.Compare(a.Path, b.Path) })
	version := m.version(module)
	if version == "" { // a test lists no dependencies
		version = "(devel)"
	}
	m.Settings = append(m.Settings, debug.BuildSetting{Key: "hybridtls.engine", Value: version},
		debug.BuildSetting{Key: "hybridtls.rules", Value: "1"}) // the format that it reads, so that an inventory knows that it does
}
