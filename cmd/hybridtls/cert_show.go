package main

import (
	"bufio"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

func newCertShowCommand() *cobra.Command {
	var password passwordFile
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show FILE...",
		Short: "Describe the certificates, keys, requests and revocation lists in files",
		Long: `Describe the certificates, keys, requests and revocation lists in files. Nothing secret is
shown. A key and a certificate belong together if their "key SHA-256" lines are the same.`,
		Args: arguments("FILE..."),
		RunE: func(cmd *cobra.Command, names []string) error {
			out := &description{Writer: bufio.NewWriter(cmd.OutOrStdout()), asJSON: asJSON}
			for _, name := range names {
				if err := out.file(name, &password); err != nil {
					out.end()
					return withPasswordHint(err)
				}
			}
			return out.end()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each certificate, key, request and list")
	password.addFlag(cmd, "of an encrypted key or a PKCS #12 file")
	return cmd
}

// A description writes sections of labelled lines, with all values escaped, or else an object for each.
type description struct {
	*bufio.Writer
	sections int
	asJSON   bool
	object   map[string]any // of the section, until it ends
}

// end ends a section. The writer keeps its first error.
func (d *description) end() error {
	if d.object != nil {
		printJSON(d, d.object)
		d.object = nil
	}
	return d.Flush()
}

// data gives JSON a value that the text has in words, in the place of any line of that label.
func (d *description) data(name string, value any) {
	if d.asJSON {
		d.object[name] = value
	}
}

func (d *description) section(file, kind, title string) {
	d.sections++
	if d.asJSON {
		d.end()
		d.object = map[string]any{"file": file, "type": kind}
		return
	}
	if d.sections > 1 {
		d.WriteByte('\n')
	}
	fmt.Fprintf(d, "%s: %s\n", safetext.Line(file), title)
}

// line leaves out an empty value.
func (d *description) line(label, format string, args ...any) {
	if value := fmt.Sprintf(format, args...); value != "" && d.asJSON {
		d.data(fieldName.Replace(strings.ToLower(label)), value)
	} else if value != "" {
		fmt.Fprintf(d, "  %-12s %s\n", label, safetext.Line(value))
	}
}

var fieldName = strings.NewReplacer(" ", "_", "-", "")

// list is one line of all the values, or an array.
func (d *description) list(label string, values []string) {
	if d.line(label, "%s", strings.Join(values, ", ")); len(values) > 0 {
		d.data(fieldName.Replace(strings.ToLower(label)), values)
	}
}

func (d *description) period(from, to time.Time) {
	if !d.asJSON {
		d.line("valid", "%s", period(from, to))
	}
	if d.data("not_before", from); !to.IsZero() {
		d.data("not_after", to)
	}
}

func (d *description) file(name string, passwordFile *passwordFile) error {
	password, err := passwordFile.read()
	if err != nil {
		return err
	}
	file, err := passwordFile.open(name)
	if err != nil {
		return err
	}
	certs, certsErr := file.Entries()
	request, requestErr := file.Request()
	crls, crlsErr := file.CRLs()
	public, publicErr := file.PublicKey()
	private, privateErr := file.PrivateKey(password)

	before := d.sections
	for i, cert := range certs {
		d.section(name, "certificate", fmt.Sprintf("certificate %d of %d", i+1, len(certs)))
		d.certificate(cert)
	}
	if requestErr == nil {
		d.section(name, "request", "certificate request, with a valid signature")
		d.line("subject", "%s", format.Name(request.RawSubject))
		d.list("names", altNames(request.DNSNames, request.IPAddresses, request.EmailAddresses, request.URIs))
		d.key(request.PublicKey)
		for _, item := range ca.Requested(request) {
			d.line("asks for", "%s", item)
		}
		d.data("asks_for", append([]string{}, ca.Requested(request)...))
	}
	for _, crl := range crls {
		d.section(name, "crl", "revocation list")
		d.crl(crl)
	}
	if publicErr == nil {
		d.section(name, "public_key", "public key")
		d.key(public)
	}
	if privateErr == nil {
		d.section(name, "private_key", "private key")
		d.key(private.Public())
		d.state(private)
	}
	for _, err := range []error{certsErr, requestErr, crlsErr, publicErr, privateErr} {
		if err != nil && !errors.Is(err, pki.ErrNotInFile) {
			return err
		}
	}
	if d.sections == before {
		return fmt.Errorf("%s holds no certificate, key, request or revocation list", name)
	}
	return nil
}

func (d *description) certificate(entry format.Entry) {
	cert := entry.Cert
	d.line("subject", "%s", format.Name(cert.RawSubject))
	d.line("issuer", "%s", format.Name(cert.RawIssuer))
	d.list("names", altNames(cert.DNSNames, cert.IPAddresses, cert.EmailAddresses, cert.URIs))
	d.list("may certify", altNames(cert.PermittedDNSDomains, cert.PermittedIPRanges, cert.PermittedEmailAddresses, cert.PermittedURIDomains))
	d.list("may not", altNames(cert.ExcludedDNSDomains, cert.ExcludedIPRanges, cert.ExcludedEmailAddresses, cert.ExcludedURIDomains))
	d.period(cert.NotBefore, cert.NotAfter)
	if entry.Unusable == nil || len(cert.Extensions) > 0 { // or else they could not be read
		d.line("role", "%s", role(cert))
		d.data("ca", cert.IsCA)
	}
	d.list("distrusted", asStrings(entry.Withheld))
	d.list("CRL", cert.CRLDistributionPoints)
	if key, err := format.Builtin().ParsePKIXPublicKey(cert.RawSubjectPublicKeyInfo); err == nil {
		d.key(key)
	} else {
		oid, _ := format.AlgorithmOIDs(cert)
		d.line("key", "algorithm %s, %d bytes", oid, len(cert.RawSubjectPublicKeyInfo))
		d.line("key SHA-256", "%x", sha256.Sum256(cert.RawSubjectPublicKeyInfo))
	}
	d.line("signature", "%s, %d bytes", signatureName(cert), len(cert.Signature))
	d.data("signature", signatureName(cert))
	d.line("serial", "%X", cert.SerialNumber)
	d.line("size", "%d bytes", len(cert.Raw))
	d.data("size", len(cert.Raw))
	d.line("SHA-256", "%x", sha256.Sum256(cert.Raw))
	if entry.Unusable != nil {
		d.line("unusable", "%s", strings.TrimPrefix(entry.Unusable.Error(), "pki: "))
	}
}

func (d *description) crl(crl *x509.RevocationList) {
	d.line("issuer", "%s", format.Name(crl.RawIssuer))
	if crl.Number != nil {
		d.line("number", "%v", crl.Number)
	}
	d.period(crl.ThisUpdate, crl.NextUpdate)
	d.line("entries", "%d", len(crl.RevokedCertificateEntries))
	d.data("entries", len(crl.RevokedCertificateEntries))
	revoked := []record.Certificate{}
	defer func() { d.data("revoked", revoked) }()
	for _, entry := range crl.RevokedCertificateEntries {
		if d.asJSON {
			revoked = append(revoked, record.Certificate{
				Serial: fmt.Sprintf("%X", entry.SerialNumber), Status: "revoked", Revoked: entry.RevocationTime, Reason: pki.Reason(entry.ReasonCode).String()})
			continue
		}
		d.line("revoked", "serial %X on %s, %v", entry.SerialNumber, entry.RevocationTime.Format(time.RFC3339), pki.Reason(entry.ReasonCode))
	}
}

func (d *description) key(key crypto.PublicKey) {
	strength := "classical"
	if scheme := pki.Builtin().SchemeOf(key); scheme != nil && scheme.PostQuantum() {
		strength = "post-quantum"
	}
	d.line("key", "%s, %s", keyName(key), strength)
	d.data("key", keyName(key))
	d.data("post_quantum", strength != "classical")
	if der, err := format.Builtin().MarshalPKIXPublicKey(key); err == nil {
		d.line("key SHA-256", "%x", sha256.Sum256(der))
	}
}

func (d *description) state(key crypto.Signer) {
	stateful, ok := key.(sig.StatefulKey)
	if !ok {
		return
	}
	if left, err := stateful.SignaturesLeft(); err != nil {
		d.line("unusable", "%s", strings.TrimPrefix(err.Error(), "pki: "))
	} else {
		d.line("state", "%d signatures left", left)
		d.data("signatures_left", left)
	}
}

func keyName(key crypto.PublicKey) string {
	if k, ok := key.(*rsa.PublicKey); ok {
		return fmt.Sprintf("RSA-%d", k.N.BitLen())
	}
	if scheme := pki.Builtin().SchemeOf(key); scheme != nil {
		return scheme.Name()
	}
	return fmt.Sprintf("%T", key)
}

func signatureName(cert *x509.Certificate) string {
	code, postQuantum := format.Builtin().SignedWith(cert)
	if cert.SignatureAlgorithm != x509.UnknownSignatureAlgorithm && !postQuantum {
		return cert.SignatureAlgorithm.String()
	}
	if scheme := format.Builtin().SchemeFor(code); scheme != nil {
		return scheme.Name()
	}
	_, oid := format.AlgorithmOIDs(cert)
	return "unknown algorithm " + oid
}

// altNames lists a certificate's names, or the subtrees of its name constraints.
func altNames[IP net.IP | *net.IPNet, URI string | *url.URL](hosts []string, ips []IP, emails []string, uris []URI) []string {
	return slices.Concat(hosts, asStrings(ips), emails, asStrings(uris))
}

func asStrings[T any](values []T) (list []string) {
	for _, v := range values {
		list = append(list, fmt.Sprint(v))
	}
	return list
}

func period(from, to time.Time) string {
	if to.IsZero() {
		return "from " + from.Format(time.RFC3339)
	}
	text := from.Format(time.RFC3339) + " to " + to.Format(time.RFC3339)
	if now := time.Now(); now.After(to) {
		text += " (expired)"
	} else if now.Before(from) {
		text += " (not yet valid)"
	}
	return text
}

func role(cert *x509.Certificate) string {
	parts := []string{"leaf"}
	if cert.IsCA {
		parts[0] = "CA"
		if cert.MaxPathLen >= 0 {
			parts = append(parts, fmt.Sprint("path length ", cert.MaxPathLen))
		}
	}
	return strings.Join(slices.Concat(parts, asStrings(cert.ExtKeyUsage), asStrings(cert.UnknownExtKeyUsage)), ", ")
}
