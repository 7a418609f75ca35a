//go:build !linux

package environment

import "os"

// isSecureMode reports whether the program has gained rights by being run, from setuid or setgid.
func isSecureMode() bool { return os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() }
