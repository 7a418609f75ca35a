package main

import (
	"bytes"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// The engine must be initialised before any package that could make a connection.
// Only an import orders that, and no engine has been built when those packages
// are compiled. So they import a stub, and the linker is given another package
// of that name, which imports the engine.
const stubPath = privatePrefix + "stub"

// stubSource is what packages are compiled against. It needs an init function,
// or its importers would not wait for it.
const stubSource = "package stub\n\nvar started bool\n\nfunc init() { started = true }\n"

// reachesX509 reports whether a package leads to crypto/x509 without importing the stub itself.
func reachesX509(path string) bool {
	return slices.Contains([]string{"crypto/tls", "crypto/x509", "expvar", "net/smtp"}, path) ||
		within(path, "net/http") || within(path, "net/rpc") || within(path, module)
}

func within(path, prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") }

// importStub adds that import to a package that needs it.
func importStub(t *toolCall) error {
	imports, err := t.imports()
	if err != nil {
		return err
	}
	if path := *t.flag("-p"); path != "main" {
		if slices.Contains(t.args, "-std") || within(path, module) {
			return nil // the engine may import it
		}
		reaches := false
		for path := range imports.archives {
			reaches = reaches || reachesX509(path)
		}
		if !reaches {
			return nil
		}
	}
	tree, err := parser.ParseFile(token.NewFileSet(), t.sources()[0], nil, parser.PackageClauseOnly)
	if err != nil {
		return nil // for the compiler to explain
	}
	file := t.scratch("import.go")
	if err := os.WriteFile(file, fmt.Appendf(nil, "package %s\n\nimport _ %q\n", tree.Name.Name, stubPath), 0o666); err != nil {
		return err
	}
	if imports.archives[stubPath], err = compileStub(t, "stub", stubSource, new(importConfig)); err != nil {
		return err
	}
	t.args = append(t.args, file)
	return t.setImports(imports)
}

// compileStub returns the archive of a package at stubPath.
func compileStub(t *toolCall, name, source string, imports *importConfig) (string, error) {
	file, config, archive := t.scratch(name+".go"), t.scratch(name+".importcfg"), t.scratch(name+".a")
	if err := os.WriteFile(file, []byte(source), 0o666); err != nil {
		return "", err
	}
	if err := (&importConfig{archives: imports.archives}).write(config); err != nil {
		return "", err
	}
	compile := exec.Command(t.sibling("compile"), "-o", archive, "-p", stubPath, "-trimpath", filepath.Dir(file), "-importcfg", config, "-pack", file)
	if out, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling %s: %w\n%s", stubPath, err, out)
	}
	return archive, nil
}

// replaceStub gives the linker a package of the given source in the stub's place.
func replaceStub(t *toolCall, source string, imports *importConfig) error {
	stub, err := compileStub(t, "stub", stubSource, new(importConfig))
	if err != nil {
		return err
	}
	_, expected, err := readFingerprint(stub)
	if err != nil {
		return err
	}
	archive, err := compileStub(t, "link", source, imports)
	if err != nil {
		return err
	}
	data, fingerprint, err := readFingerprint(archive)
	if err != nil {
		return err
	}
	copy(fingerprint, expected) // which is sound, because importers use nothing of the package
	imports.archives[stubPath] = archive
	return os.WriteFile(archive, data, 0o666)
}

// readFingerprint returns an archive, and the part of it by which the linker checks
// that a package is the one that its importers were compiled against.
func readFingerprint(archive string) (data, fingerprint []byte, err error) {
	if data, err = os.ReadFile(archive); err != nil {
		return nil, nil, err
	}
	const objectStart, size = "\n!\n\x00go120ld", 8
	_, rest, found := bytes.Cut(data, []byte(objectStart))
	if !found || len(rest) < size {
		return nil, nil, fmt.Errorf("%s has an unknown format; upgrade hybridtls", archive)
	}
	return data, rest[:size], nil
}
