// Package buildinfo reads what the go command has recorded of a build.
package buildinfo

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
)

// Module is the path of hybridtls.
const Module = "github.com/hybridtls/hybridtls"

// Own returns the record of the running program. That is empty if another tool has built it.
var Own = sync.OnceValue(func() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return new(debug.BuildInfo)
})

// Version returns the version of a module, or of its replacement. It is "" if that is unknown.
func Version(info *debug.BuildInfo, module string) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module && m.Replace != nil {
			return m.Replace.Version
		}
		if m.Path == module {
			return m.Version
		}
	}
	return ""
}

// Setting returns the value of a build setting such as "-race", or "".
func Setting(info *debug.BuildInfo, key string) string {
	for _, s := range info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// GODEBUG returns the last value that a list such as "a=1,b=0" gives to a name, or "".
func GODEBUG(list, name string) (value string) {
	for entry := range strings.SplitSeq(list, ",") {
		if n, v, ok := strings.Cut(entry, "="); ok && n == name {
			value = v
		}
	}
	return value
}

// Engine returns the version of hybridtls in the running program.
func Engine() string {
	return cmp.Or(Setting(Own(), "hybridtls.engine"), Version(Own(), Module), "(unknown)")
}

// Process returns the base name of the executable and the name of the machine. Each is "" if it is unknown.
var Process = sync.OnceValues(func() (program, host string) {
	if path, err := os.Executable(); err == nil {
		program = filepath.Base(path)
	}
	host, _ = os.Hostname()
	return program, host
})
