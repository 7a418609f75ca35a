// Package daemon has what a listener needs to run for long, whatever it carries: credentials
// that follow their files, a register of connections, limits, a log, metrics and a drain.
package daemon
