package bench

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A Certificate is a server's chain and key, with all that a handshake needs beside it.
type Certificate struct {
	name, host string
	scheme     sig.Scheme
	own        bool // the chain is the user's

	server, client     tls.Certificate
	roots, clientRoots *x509.CertPool
	cas, clientCAs     []*x509.Certificate // all of each path but its leaf
}

// GenerateCertificate returns a leaf and an intermediate under a root that is
// not sent, all of one scheme, which need not be built in. In [Mutual] mode the
// client sends such a chain too.
func GenerateCertificate(scheme sig.Scheme) (*Certificate, error) {
	const host = "bench.example"
	h, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme, Hosts: []string{host}, Name: "Bench", Intermediate: true})
	if err != nil {
		return nil, fmt.Errorf("bench: %w", err)
	}
	// An RSA key serves several schemes.
	only := []tls.SignatureScheme{scheme.CodePoint()}
	h.Server.SupportedSignatureAlgorithms, h.Client.SupportedSignatureAlgorithms = only, only
	cas := []*x509.Certificate{h.Intermediate.Leaf, h.Root.Leaf}
	return &Certificate{
		name: scheme.Name(), host: host, scheme: scheme,
		server: h.Server, client: h.Client, roots: h.Roots, clientRoots: h.Roots, cas: cas, clientCAs: cas,
	}, nil
}

// UseCertificate returns your own chain, under a name for the results. It fails
// unless the key matches and the chain is valid under roots, or under the
// system's if that is nil. The client asks for the leaf's first DNS name or IP
// address. In [Mutual] mode it sends a generated chain of the leaf's scheme.
func UseCertificate(name string, chain tls.Certificate, roots *x509.CertPool) (*Certificate, error) {
	path, host, err := checkChain(chain, roots)
	if err != nil {
		return nil, fmt.Errorf("bench: certificate %q: %w", name, err)
	}
	c, err := GenerateCertificate(pki.Builtin().SchemeOf(path[0].PublicKey))
	if err != nil {
		return nil, err
	}
	c.name, c.host, c.own, c.server, c.roots, c.cas = name, host, true, chain, roots, path[min(1, len(path)-1):]
	return c, nil
}

// checkChain returns a verified path, and the name for which it is valid.
func checkChain(chain tls.Certificate, roots *x509.CertPool) (path []*x509.Certificate, host string, err error) {
	var certs []*x509.Certificate
	for _, der := range chain.Certificate {
		cert, err := pki.ParseCertificate(der)
		if err != nil {
			return nil, "", err
		}
		certs = append(certs, cert)
	}
	key, ok := chain.PrivateKey.(crypto.Signer)
	if len(certs) == 0 || !ok {
		return nil, "", errors.New("the chain or its key is missing")
	}
	leaf := certs[0]
	scheme := pki.Builtin().SchemeOf(leaf.PublicKey)
	if scheme == nil {
		return nil, "", errors.New("the leaf's key is of no built-in scheme")
	}
	if signature, err := scheme.Sign(key, signedMessage); err != nil || scheme.Verify(leaf.PublicKey, signedMessage, signature) != nil {
		return nil, "", errors.New("the key does not match the leaf")
	}
	switch {
	case len(leaf.DNSNames) > 0:
		host = strings.Replace(leaf.DNSNames[0], "*", "www", 1)
	case len(leaf.IPAddresses) > 0:
		host = leaf.IPAddresses[0].String()
	default:
		return nil, "", errors.New("the leaf has no DNS name or IP address")
	}
	paths, err := pki.Verify(leaf, pki.VerifyOptions{Roots: roots, Intermediates: certs[1:], DNSName: host})
	if err != nil {
		return nil, "", err
	}
	return paths[0], host, nil
}

// options names the scheme only if it must, so that the hello is the usual one.
func (c *Certificate) options() []tlsext.Option {
	if slices.ContainsFunc(tlsext.DefaultSchemes(), func(s sig.Scheme) bool { return s.Name() == c.scheme.Name() }) {
		return nil
	}
	return []tlsext.Option{tlsext.WithSchemes(c.scheme)}
}
