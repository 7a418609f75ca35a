package main

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/sig"
)

// recordPath returns the record to use, and the usual one, which is empty for a key from a pipe.
func (f *issuerFlags) recordPath() (path, usual string, err error) {
	usual, err = record.Beside(f.caKey)
	if f.record == "" {
		return usual, usual, err
	}
	if err != nil {
		usual = ""
	}
	return f.record, usual, nil
}

// open returns the CA with its record locked, and with any of its lists that stand beside its
// certificate or key merged. The output, which may be empty, must not be that record.
func (f *issuerFlags) open(cmd *cobra.Command, output string) (*record.CA, error) {
	pair, err := f.password.loadKeyPair(f.ca, f.caKey)
	if err != nil {
		return nil, err
	}
	path, usual, err := f.recordPath()
	if err != nil {
		return nil, err
	}
	var left *record.Record // beside a key that has since been made read-only
	if _, err := os.Stat(usual); err == nil && !sameFile(path, usual) {
		if left, err = record.Read(usual, pair.Leaf); err != nil {
			return nil, err
		}
	}
	_, stateful := pair.PrivateKey.(sig.StatefulKey)
	if stateful && output != "" {
		if err := outfile.CheckRoom(output); err != nil {
			return nil, err
		}
	}
	waiting := time.AfterFunc(time.Second, func() { notice(cmd, "waiting for another command that is using %s", path) })
	issuer, err := record.Open(path, &pair)
	waiting.Stop()
	if err != nil {
		return nil, err
	}
	if !issuer.Started() && usual != "" {
		outfile.GiveTo(path, f.caKey)
	}
	err = checkNotInput("out or --crl", output, path)
	if err == nil && left != nil {
		err = issuer.Include(left)
	}
	if err == nil {
		_, err = f.merge(issuer, regularFiles(f.ca, f.caKey)...)
	}
	if err != nil {
		issuer.Close()
		return nil, err
	}
	return issuer, nil
}

// regularFiles leaves out pipes, which cannot be read a second time.
func regularFiles(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || !info.Mode().IsRegular()
	})
}

// merge takes the CA's own lists in the files into its record, and returns the lists of other CAs.
func (f *issuerFlags) merge(issuer *record.CA, names ...string) (others [][]byte, err error) {
	for _, name := range names {
		file, err := f.password.open(name)
		if err != nil {
			return nil, err
		}
		lists, err := mergeLists(issuer, file)
		if err != nil {
			return nil, err
		}
		others = append(others, lists...)
	}
	return others, nil
}

func mergeLists(issuer *record.CA, file *format.File) (others [][]byte, err error) {
	for _, der := range file.RawCRLs() {
		if err := issuer.Merge(der); errors.Is(err, ca.ErrOtherList) {
			others = append(others, der)
		} else if err != nil {
			return nil, format.Within(file.Name, err)
		}
	}
	return others, nil
}

// noticeLacks is for a command that has searched the record.
func noticeLacks(cmd *cobra.Command, r *record.Record) {
	if !r.Whole() {
		notice(cmd, "%s began after its CA did, so it lacks earlier certificates", r.Path)
	}
	if !r.KnowsRevocations() {
		notice(cmd, "earlier revocations are unknown; give the CA's list to cert crl, or --new if it never had one")
	}
}
