//go:build hybridgo_never

package main

// No build has this file, but "go mod vendor" and "go mod tidy" read it. A module that
// has hybridgo as a tool therefore vendors the engine too.
import _ "github.com/hybridtls/hybridtls/tlsext"
