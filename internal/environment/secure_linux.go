package environment

import "golang.org/x/sys/unix"

// isSecureMode reports whether the program has gained rights by being run, from setuid, setgid or a file's capabilities.
func isSecureMode() bool {
	const atSecure = 23
	vector, _ := unix.Auxv() // which a library for C lacks
	for _, entry := range vector {
		if entry[0] == atSecure {
			return entry[1] != 0
		}
	}
	return unix.Getuid() != unix.Geteuid() || unix.Getgid() != unix.Getegid()
}
