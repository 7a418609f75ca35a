package main

import (
	"crypto"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

func addForceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false, "replace files that exist")
}

// keyFiles returns the file of a new key, and that of its state if it has one.
func keyFiles(path string, key crypto.PrivateKey, password []byte) ([]outfile.File, error) {
	about := "private key"
	if password != nil {
		about += ", encrypted"
	}
	stateful, ok := key.(sig.StatefulKey)
	if !ok {
		content, err := pki.Builtin().EncodePrivateKey(key.(crypto.Signer), password)
		return []outfile.File{outfile.Private(path, about, content)}, err
	}
	left, err := stateful.SignaturesLeft()
	if err != nil {
		return nil, err
	}
	content, state, err := pki.Builtin().EncodeStatefulKey(stateful, password)
	warning := fmt.Sprintf("the key's state, %d signatures left; never copy it, or restore it from a backup", left)
	return []outfile.File{outfile.Private(path, about, content), outfile.Private(path+pki.StateSuffix, warning, state)}, err
}

const recordAbout = "the CA's record of what it has issued and revoked"

// writeFiles is outfile.Write that also binds each new state to its file, so that even an early copy cannot sign.
func writeFiles(report io.Writer, files []outfile.File, force bool) error {
	err := outfile.Write(report, files, force)
	for i := 1; i < len(files) && err == nil; i++ {
		if key := files[i-1].Path; files[i].Path == key+pki.StateSuffix {
			err = format.BindState(key, false)
		}
	}
	return err
}

// writeResult writes result, to standard output if it has no path, and the other files.
func writeResult(cmd *cobra.Command, force bool, result outfile.File, others ...outfile.File) error {
	if result.Path != "" {
		return writeFiles(cmd.OutOrStdout(), append(others, result), force)
	}
	if err := writeFiles(cmd.ErrOrStderr(), others, force); err != nil {
		return err
	}
	_, err := cmd.OutOrStdout().Write(result.Content)
	return err
}
