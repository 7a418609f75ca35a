//go:build unix

package main

import (
	"os"
	"os/exec"
	"syscall"
)

// become replaces this process, so signals and the exit status need no passing on.
func become(program string, args []string) error {
	path, err := exec.LookPath(program)
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{program}, args...), os.Environ())
}
