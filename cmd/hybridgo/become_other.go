//go:build !unix

package main

import (
	"os"
	"os/exec"
	"os/signal"
)

// become runs a program in this one's place, and exits as it does.
func become(program string, args []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the console sends it to the child too
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if cmd.ProcessState != nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return err
}
