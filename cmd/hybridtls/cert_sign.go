package main

import (
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/pki"
)

type certRequestFlags struct {
	scheme, key, out string
	password         passwordFile
	force            bool
}

func newCertRequestCommand() *cobra.Command {
	var f certRequestFlags
	cmd := &cobra.Command{
		Use:     "request NAME... --key FILE",
		Short:   "Make a private key and a request for a CA to sign",
		Example: "  hybridtls cert request db.example.com --key db.key --out db.csr",
		Args:    arguments("NAME..."),
		RunE:    f.run,
	}
	cmd.Flags().StringVar(&f.key, "key", "", "`FILE` to write the new private key to")
	cmd.Flags().StringVar(&f.out, "out", "", "`FILE` to write the request to (default standard output)")
	cmd.Flags().StringVar(&f.scheme, "scheme", "falcon512", "signature `SCHEME` of the key")
	f.password.addFlag(cmd, "with which to encrypt the key")
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certRequestFlags) run(cmd *cobra.Command, names []string) error {
	if f.key == "" {
		return usageErrorf("missing --key, the file to write the new key to")
	}
	scheme, err := lookupScheme(f.scheme)
	if err != nil {
		return err
	}
	template, err := parseNames(names...)
	if err != nil {
		return err
	}
	password, err := f.password.read()
	if err != nil {
		return err
	}
	key, err := scheme.GenerateKey()
	if err != nil {
		return err
	}
	request, err := pki.Builtin().CreateRequest(template, key)
	if err != nil {
		return err
	}
	private, err := keyFile(f.key, key, password)
	if err != nil {
		return err
	}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request.Raw})
	return writeResult(cmd, f.force, outputFile{f.out, "request for " + names[0], encoded, publicMode}, private)
}

type certSignFlags struct {
	ca, caKey, out, purpose string
	hosts                   []string
	days                    int
	password                passwordFile
	force                   bool
}

func newCertSignCommand() *cobra.Command {
	var f certSignFlags
	cmd := &cobra.Command{
		Use:   "sign REQUEST --ca FILE --ca-key FILE",
		Short: "Issue a certificate for a request",
		Long: `Issue a leaf certificate for the key, subject and alternative names in a request, and write
it with the CA's chain. Nothing else that the request asks for is granted.`,
		Example: "  hybridtls cert sign db.csr --ca root.pem --ca-key root.key --out db.pem",
		Args:    arguments("REQUEST"),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.ca, "ca", "", "`FILE` with the issuing CA's certificate")
	flags.StringVar(&f.caKey, "ca-key", "", "`FILE` with the issuing CA's private key")
	flags.StringVar(&f.out, "out", "", "`FILE` to write the chain to (default standard output)")
	flags.StringSliceVar(&f.hosts, "host", nil, "`NAMES` to certify in the place of the request's alternative names")
	flags.StringVar(&f.purpose, "purpose", "server", "server, client or both")
	flags.IntVar(&f.days, "days", 365, "lifetime of the certificate, which ends with the CA's at the latest")
	f.password.addFlag(cmd, "of the CA's key")
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certSignFlags) options(requestFile string) (opts pki.SignOptions, err error) {
	if f.ca == "" || f.caKey == "" {
		return opts, usageErrorf("both --ca and --ca-key are needed")
	}
	for _, input := range []string{requestFile, f.ca, f.caKey, string(f.password)} {
		if sameFile(f.out, input) {
			return opts, usageErrorf("--out would replace the input %s", input)
		}
	}
	opts.Names = f.hosts
	if _, err := parseNames(f.hosts...); err != nil {
		return opts, err
	}
	if opts.KeyUsages, err = lookupPurpose(f.purpose, purposeServer, purposeClient, purposeBoth); err != nil {
		return opts, err
	}
	opts.Validity, err = validity("days", f.days)
	return opts, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (f *certSignFlags) run(cmd *cobra.Command, args []string) error {
	opts, err := f.options(args[0])
	if err != nil {
		return err
	}
	request, err := readFile(args[0], (*pki.File).Request)
	if err != nil {
		return err
	}
	ca, err := f.password.loadKeyPair(f.ca, f.caKey)
	if err != nil {
		return err
	}
	chain, err := pki.Builtin().SignRequest(request, &ca, opts)
	if err != nil {
		return fmt.Errorf("signing %s with %s: %w", args[0], f.ca, err)
	}
	leaf := chain[0]
	result := outputFile{path: f.out, mode: publicMode, about: fmt.Sprintf("certificate for %q (%s), until %s", leaf.Subject,
		altNames(leaf.DNSNames, leaf.IPAddresses, leaf.EmailAddresses, leaf.URIs), leaf.NotAfter.Format(time.DateOnly))}
	for _, cert := range chain {
		result.content = append(result.content, pki.EncodeCertificates(cert.Raw)...)
	}
	return writeResult(cmd, f.force, result)
}
