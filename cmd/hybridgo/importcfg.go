package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// An importConfig is the file in which the go command tells a tool where packages are.
type importConfig struct {
	archives map[string]string // by import path
	modinfo  string            // the linker's build information, still quoted
	others   []string          // lines that we pass on
}

func (t *toolCall) imports() (*importConfig, error) {
	text, err := os.ReadFile(*t.flag("-importcfg"))
	if err != nil {
		return nil, fmt.Errorf("reading the -importcfg of %s: %w", t.name(), err)
	}
	c := &importConfig{archives: make(map[string]string)}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		switch verb, rest, _ := strings.Cut(line, " "); verb {
		case "packagefile":
			path, archive, _ := strings.Cut(rest, "=")
			c.archives[path] = archive
		case "modinfo":
			c.modinfo = rest
		default:
			c.others = append(c.others, line)
		}
	}
	return c, nil
}

func (t *toolCall) setImports(c *importConfig) error {
	name := t.scratch("importcfg")
	*t.flag("-importcfg") = name
	return c.write(name)
}

func (c *importConfig) has(path string) bool { return c.archives[path] != "" }

func (c *importConfig) write(name string) error {
	var text bytes.Buffer
	for _, line := range c.others {
		fmt.Fprintln(&text, line)
	}
	for _, path := range slices.Sorted(maps.Keys(c.archives)) {
		fmt.Fprintf(&text, "packagefile %s=%s\n", path, c.archives[path])
	}
	if c.modinfo != "" {
		fmt.Fprintln(&text, "modinfo", c.modinfo)
	}
	return os.WriteFile(name, text.Bytes(), 0o666)
}
