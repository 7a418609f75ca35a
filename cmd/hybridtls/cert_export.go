package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
)

type certExportFlags struct {
	cert, key, out, alias string
	password, keyPassword passwordFile
	force                 bool
}

func newCertExportCommand() *cobra.Command {
	var f certExportFlags
	cmd := &cobra.Command{
		Use:     "export --cert FILE --key FILE --out FILE --password-file FILE",
		Short:   "Write a chain and its key as PKCS #12, for Java and others",
		Example: "  hybridtls cert export --cert client.pem --key client.key --out client.p12 --password-file password",
		Args:    arguments(),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.cert, "cert", "", "`FILE` with the certificate chain")
	flags.StringVar(&f.key, "key", "", "`FILE` with the private key, unless it is in --cert")
	flags.StringVar(&f.out, "out", "", "`FILE` to write to")
	flags.StringVar(&f.alias, "alias", "", "`NAME` of the entry in a key store (default the common name)")
	f.password.addFlag(cmd, "with which to protect the new file")
	flags.StringVar(&f.keyPassword.name, "key-password-file", "", "`FILE` with the password of an encrypted key (default --password-file)")
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certExportFlags) run(cmd *cobra.Command, _ []string) error {
	if f.cert == "" || f.out == "" || f.password.name == "" {
		return usageErrorf("--cert, --out and --password-file are all needed")
	}
	if err := checkNotInput("out", f.out, f.cert, f.key, f.password.name, f.keyPassword.name); err != nil {
		return err
	}
	password, err := f.password.read()
	if err != nil {
		return err
	}
	keyPassword := &f.password
	if f.keyPassword.name != "" {
		keyPassword = &f.keyPassword
	}
	pair, err := keyPassword.loadKeyPair(f.cert, cmp.Or(f.key, f.cert))
	if err != nil {
		return err
	}
	content, err := pki.Builtin().EncodePKCS12(pair, cmp.Or(f.alias, pair.Leaf.Subject.CommonName), password)
	if err != nil {
		return err
	}
	about := fmt.Sprintf("PKCS #12 with the chain and the %s key of %q", keyName(pair.Leaf.PublicKey), format.Name(pair.Leaf.RawSubject))
	return outfile.Write(cmd.OutOrStdout(), []outfile.File{{Path: f.out, About: about, Content: content, Kind: outfile.Store}}, f.force)
}
