package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

// The engine is built outside the program's module graph, so that the program's
// go.mod, vendor directory and GODEBUG defaults stay as they are. Its dependencies
// go under this prefix, because the program may have other versions of them.
const privatePrefix = "hybridgo.invalid/"

// circl's types appear in our API, so a program that has a part of us must share it.
const circl = "github.com/cloudflare/circl"

// An engineBuild tells the tools of the engine's build how it differs from an ordinary one.
type engineBuild struct {
	SharesCircl bool

	// Program has the program's archives of packages that the engine needs too. If it
	// is set, the other packages are compiled against those.
	Program map[string]string
}

// linkedAs returns the path that a package of the engine's build has in the program.
func (b *engineBuild) linkedAs(path string) string {
	first, _, _ := strings.Cut(path, "/")
	if !strings.Contains(first, ".") || within(path, module) || b.SharesCircl && within(path, circl) {
		return path
	}
	return privatePrefix + path
}

// adjust is what the engine's build does to each of its tools.
func (b *engineBuild) adjust(t *toolCall) error {
	path := t.flag("-p")
	if *path == "" || t.name() != "compile" && t.name() != "asm" {
		return nil
	}
	_, unused := b.Program[*path]
	*path = b.linkedAs(*path)
	if t.name() == "asm" {
		return nil
	}
	imports, err := t.imports()
	if err != nil {
		return err
	}
	archives := make(map[string]string)
	for path, archive := range imports.archives {
		if own := b.Program[path]; own != "" && !unused {
			archive = own
		}
		if b.linkedAs(path) != path {
			imports.others = append(imports.others, "importmap "+path+"="+b.linkedAs(path))
		}
		archives[b.linkedAs(path)] = archive
	}
	imports.archives = archives
	return t.setImports(imports)
}

func readEngineBuild(name string) (*engineBuild, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	b := new(engineBuild)
	return b, json.Unmarshal(text, b)
}

// A listedPackage is what "go list" says of a package.
type listedPackage struct {
	ImportPath, Export string
	Standard           bool
	Module             *debug.Module
}

// addEngine adds to imports the packages of the engine that the program lacks, and returns their modules.
func addEngine(t *toolCall, imports *importConfig, info *modinfo) (modules []*debug.Module, err error) {
	from, err := engineSource(t)
	if err != nil {
		return nil, err
	}
	b := new(engineBuild)
	for path := range imports.archives {
		b.SharesCircl = b.SharesCircl || within(path, module)
	}

	// The go command knows nothing of what adjust does. An option that has no effect
	// keeps its results apart in the cache. The standard library is as the program has it.
	common, _ := strings.CutPrefix(info.setting("-gcflags"), "all=")
	if common == info.setting("-gcflags") {
		common = ""
	}
	keyed := func(pattern, key string) string {
		return fmt.Sprintf("-gcflags=%s=%s -D=hybridgo/%s", pattern, common, key)
	}
	flags := append(codeFlags(info), keyed("all", fmt.Sprint(b.SharesCircl)), "-gcflags=std="+common)
	packages, err := b.run(t, from, flags)
	if err != nil {
		return nil, err
	}

	// The program's archives are other ones if it has a profile, or tests or covers them.
	shared, key, err := b.compare(packages, imports)
	if err != nil {
		return nil, err
	}
	if key != "" {
		b.Program = shared
		for _, p := range packages {
			if shared[p.ImportPath] == "" {
				flags = append(flags, keyed(p.ImportPath, key))
			}
		}
		if packages, err = b.run(t, from, flags); err != nil {
			return nil, err
		}
	}

	for _, p := range packages {
		if p.Export != "" && shared[p.ImportPath] == "" {
			imports.archives[b.linkedAs(p.ImportPath)] = p.Export
		}
		if p.Module != nil && !slices.ContainsFunc(modules, func(m *debug.Module) bool { return m.Path == p.Module.Path }) {
			modules = append(modules, p.Module)
		}
	}
	return modules, b.checkVersions(modules, info)
}

// codeFlags returns those of the program's build flags that change what is compiled.
func codeFlags(info *modinfo) (flags []string) {
	for _, name := range []string{"-race", "-msan", "-asan", "-trimpath", "-tags", "-buildmode"} {
		if value := info.setting(name); value != "" && value != "exe" { // which is recorded for the default too
			flags = append(flags, name+"="+value)
		}
	}
	return flags
}

// run builds the engine, or finds it in the build cache.
func (b *engineBuild) run(t *toolCall, from source, flags []string) (packages []listedPackage, err error) {
	name := t.scratch("engine.json")
	text, _ := json.Marshal(b) // which cannot fail
	if err := os.WriteFile(name, text, 0o666); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	list := []string{"list", "-export", "-deps", "-json=ImportPath,Export,Standard,Module", "-pgo=off", toolexecFlag(self, engineMode, name)}
	out, err := from.runGo(t, slices.Concat(list, flags, []string{enginePackage})...)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		packages = append(packages, listedPackage{})
		err = decoder.Decode(&packages[len(packages)-1])
	}
	return packages, err
}

// compare returns the program's archives of the packages that the engine needs too.
// Unless the engine has been compiled against the same, it also returns a key for them.
func (b *engineBuild) compare(packages []listedPackage, imports *importConfig) (shared map[string]string, key string, err error) {
	shared = make(map[string]string)
	h, differs := sha256.New(), false
	for _, p := range packages {
		if p.Export == "" || !imports.has(b.linkedAs(p.ImportPath)) {
			continue
		}
		shared[p.ImportPath] = imports.archives[p.ImportPath]
		_, theirs, err := readFingerprint(shared[p.ImportPath])
		if err != nil {
			return nil, "", err
		}
		_, ours, err := readFingerprint(p.Export)
		if err != nil {
			return nil, "", err
		}
		fmt.Fprintf(h, "%s %x\n", p.ImportPath, theirs)
		differs = differs || !bytes.Equal(ours, theirs)
	}
	if differs {
		key = fmt.Sprintf("%v-%x", b.SharesCircl, h.Sum(nil))
	}
	return shared, key, nil
}

// checkVersions gives the engine's module its version, and refuses to mix the
// packages of two versions of one module.
func (b *engineBuild) checkVersions(modules []*debug.Module, info *modinfo) error {
	for _, m := range modules {
		if m.Path == module {
			m.Version, m.Replace = ownVersion(), nil
		}
		theirs := info.version(m.Path)
		if b.linkedAs(m.Path) == m.Path && theirs != "" && theirs != m.Version && theirs != "(devel)" {
			return fmt.Errorf("the program has a part of %s %s, and this hybridgo's engine needs %s; "+
				"import %s in the program, so that it brings its own engine", m.Path, theirs, m.Version, enginePackage)
		}
	}
	return nil
}
