package main

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
)

type certRequestFlags struct {
	scheme, key, out, name string
	password               passwordFile
	force                  bool
}

func newCertRequestCommand() *cobra.Command {
	var f certRequestFlags
	cmd := &cobra.Command{
		Use:   "request NAME... --key FILE",
		Short: "Make a private key and a request for a CA to sign",
		Example: `  hybridtls cert request db.example.com --key db.key --out db.csr
  hybridtls cert request --name "Example Issuing CA 2" --key issuing.key --out issuing.csr`,
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.key, "key", "", "`FILE` to write the new private key to")
	cmd.Flags().StringVar(&f.out, "out", "", "`FILE` to write the request to (default standard output)")
	cmd.Flags().StringVar(&f.scheme, "scheme", "falcon512", "signature `SCHEME` of the key")
	cmd.Flags().StringVar(&f.name, "name", "", "`TEXT` of the common name, which is all that a CA needs (default the first NAME)")
	f.password.addFlag(cmd, "with which to encrypt the key")
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certRequestFlags) run(cmd *cobra.Command, names []string) error {
	if len(names) == 0 && f.name == "" {
		return usageErrorf("missing the argument NAME")
	}
	if utf8.RuneCountInString(f.name) > 64 {
		return usageErrorf("--name is over the limit of 64 characters")
	}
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
	template.Subject.CommonName = cmp.Or(f.name, template.Subject.CommonName)
	password, err := f.password.read()
	if err != nil {
		return err
	}
	if err := cmp.Or(outfile.CheckEarly(f.key, outfile.Key, f.force), outfile.CheckEarly(f.out, outfile.Plain, f.force)); err != nil {
		return err
	}
	key, err := showingProgress(cmd.ErrOrStderr(), scheme).GenerateKey()
	if err != nil {
		return err
	}
	request, err := pki.Builtin().CreateRequest(template, key)
	if err != nil {
		return err
	}
	private, err := keyFiles(f.key, key, password)
	if err != nil {
		return err
	}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request.Raw})
	return writeResult(cmd, f.force, outfile.Public(f.out, "request for "+append(names, f.name)[0], encoded), private...)
}

type certSignFlags struct {
	issuer       issuerFlags
	lifetime     lifetimeFlags
	out, purpose string
	force        bool
	sign         pki.SignOptions
}

func newCertSignCommand() *cobra.Command {
	var f certSignFlags
	cmd := &cobra.Command{
		Use:   "sign REQUEST --ca FILE --ca-key FILE",
		Short: "Issue a certificate for a request",
		Long: `Issue a certificate for the key, subject and alternative names in a request, and write it
with the CA's chain. Whatever else the request asks for and does not get is listed.`,
		Example: `  hybridtls cert sign db.csr --ca root.pem --ca-key root.key --out db.pem
  hybridtls cert sign issuing.csr --ca root.pem --ca-key root.key --purpose ca --permit example.com --out issuing.pem`,
		Args: arguments("REQUEST"),
		RunE: f.run,
	}
	f.issuer.add(cmd)
	f.lifetime.add(cmd, "of the certificate, which ends with the CA's at the latest (default 365, or 3650 for a CA)")
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "", "`FILE` to write the chain to (default standard output)")
	flags.StringSliceVar(&f.sign.Names, "host", nil, "`NAMES` to certify in the place of the request's subject and alternative names")
	flags.StringVar(&f.purpose, "purpose", "server", "server, client, both or ca")
	flags.IntVar(&f.sign.PathLength, "path-length", 0, "let the new CA have `N` more CAs below it")
	addPermitFlag(cmd, &f.sign.Permit)
	addCRLURLFlag(cmd, &f.sign.CRLURLs)
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certSignFlags) options(cmd *cobra.Command, requestFile string) (opts pki.SignOptions, err error) {
	opts = f.sign
	if err := f.issuer.check("out", f.out, requestFile); err != nil {
		return opts, err
	}
	if _, err := parseNames(opts.Names...); err != nil {
		return opts, err
	}
	if opts.KeyUsages, err = lookupPurpose(f.purpose, purposeServer, purposeClient, purposeBoth, purposeCA); err != nil {
		return opts, err
	}
	switch opts.CA = opts.KeyUsages == nil; {
	case !opts.CA && (len(opts.Permit) > 0 || cmd.Flags().Changed("path-length")):
		return opts, usageErrorf("--permit and --path-length need --purpose ca")
	case opts.CA && len(opts.Names) > 0:
		return opts, usageErrorf("a CA has no --host; limit what it may certify with --permit")
	case opts.PathLength < 0:
		return opts, usageErrorf("--path-length is negative")
	}
	if err := checkPermit(opts.Permit); err != nil {
		return opts, err
	}
	opts.Validity, err = f.lifetime.get(cmd)
	return opts, err
}

func (f *certSignFlags) run(cmd *cobra.Command, args []string) error {
	opts, err := f.options(cmd, args[0])
	if err != nil {
		return err
	}
	request, err := readFile(args[0], (*format.File).Request)
	if err != nil {
		return err
	}
	if err := outfile.CheckEarly(f.out, outfile.Plain, f.force); err != nil {
		return err
	}
	issuer, err := f.issuer.open(cmd, f.out)
	if err != nil {
		return err
	}
	defer issuer.Close()
	chain, err := issuer.Sign(request, opts)
	if err != nil {
		return fmt.Errorf("signing %s with %s: %w", args[0], f.issuer.ca, err)
	}
	f.issuer.warnIfRunningOut(cmd, issuer.Pair)
	if err := writeChain(cmd, f.out, f.force, nil, chain, issuer.Pair); err != nil {
		return err
	}
	noticeUnoffered(cmd, chain[0])
	if !issuer.KnowsRevocations() {
		noticeLacks(cmd, issuer.Record)
	}
	if subject := format.Name(request.RawSubject); subject != "" && subject != format.Name(chain[0].RawSubject) {
		notice(cmd, "left out of the certificate: subject %s", subject)
	}
	for _, item := range pki.LeftOut(request, chain[0]) {
		notice(cmd, "left out of the certificate: %s", item)
	}
	asked := altNames(request.DNSNames, request.IPAddresses, request.EmailAddresses, request.URIs)
	if got := ca.AltNames(chain[0]); len(asked)+len(opts.Names) == 0 && len(got) > 0 {
		notice(cmd, "the request has no alternative names, so its common name %s became one", got[0])
	}
	return nil
}
