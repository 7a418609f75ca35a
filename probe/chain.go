package probe

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// describeChains records and verifies each chain that the server has shown.
func (p *prober) describeChains(choice answer) {
	r, set := &p.result, certpath.With(p.Schemes...)
	for i, a := range p.shown {
		chain, certs, err := p.describeChain(set, a.chain)
		var paths [][]*x509.Certificate
		if err == nil {
			paths, err = set.Verify(certs[0], certpath.VerifyOptions{Roots: p.Roots, CRLs: p.CRLs, PartialCRLs: p.PartialCRLs, Intermediates: certs[1:], DNSName: p.ServerName})
		}
		if i > 0 || a.version != choice.version { // not what a client gets that offers everything
			r.OtherChains = append(r.OtherChains, chain)
			r.OtherChainsTrusted = append(r.OtherChainsTrusted, err == nil)
			if err != nil {
				p.find(fmt.Sprintf("Its other certificate, with the %s key, is not trusted: %v", chain[0].Key, err))
			}
			continue
		}
		r.Chain, r.Trusted = chain, err == nil
		for _, cert := range chain {
			r.ChainBytes += cert.Bytes
		}
		if err != nil {
			p.find("Its certificate is not trusted: " + err.Error())
		}
		if a.scheme != 0 {
			r.Signature = p.names().SchemeName(a.scheme)
		}
		scheme := settings.FindScheme(p.Schemes, a.scheme)
		r.PostQuantumAuthentication = a.version == tls.VersionTLS13 && a.err == nil && scheme != nil && scheme.PostQuantum() &&
			(slices.ContainsFunc(paths, set.PostQuantumPath) || !r.Trusted && set.PostQuantumChain(certs))
	}
	if len(r.Chain) == 0 {
		r.Untested = append(r.Untested, "chain")
	}
}

// describeChain describes every certificate, though of one that cannot be parsed
// it gives only the size and the fingerprint. It then returns no parsed chain.
func (p *prober) describeChain(set *certpath.Set, ders [][]byte) (chain []Certificate, certs []*x509.Certificate, err error) {
	for _, der := range ders {
		c := Certificate{Key: "unknown", Signature: "unknown", Bytes: len(der), SHA256: fmt.Sprintf("%x", sha256.Sum256(der)), Names: []string{}}
		if cert, parseErr := set.ParseCertificate(der); parseErr != nil {
			err = parseErr
		} else {
			p.fill(&c, set, cert)
			certs = append(certs, cert)
		}
		chain = append(chain, c)
	}
	if err != nil {
		return chain, nil, err
	}
	return chain, certs, nil
}

// longestName bounds what one name in a stranger's certificate adds to a result.
const longestName = 2048

func (p *prober) fill(c *Certificate, set *certpath.Set, cert *x509.Certificate) {
	c.Subject, c.Issuer = safetext.Cut(cert.Subject.String(), longestName), safetext.Cut(cert.Issuer.String(), longestName)
	c.Serial, c.NotBefore, c.NotAfter = fmt.Sprintf("%X", cert.SerialNumber), cert.NotBefore, cert.NotAfter
	if len(c.Serial)%2 == 1 {
		c.Serial = "0" + c.Serial
	}
	c.PostQuantum = set.PostQuantumChain([]*x509.Certificate{cert})
	c.Names = append(c.Names, slices.Concat(texts(cert.DNSNames), texts(cert.IPAddresses), texts(cert.EmailAddresses), texts(cert.URIs))...)

	c.Key, c.Signature = format.AlgorithmOIDs(cert) // for what has no name
	if code, _ := set.SignedWith(cert); code != 0 {
		c.Signature = p.names().SchemeName(code)
	} else if cert.SignatureAlgorithm != x509.UnknownSignatureAlgorithm {
		c.Signature = cert.SignatureAlgorithm.String()
	}
	if scheme := set.SchemeOf(cert.PublicKey); scheme != nil && cert.PublicKeyAlgorithm != x509.RSA { // whose keys serve several schemes
		c.Key = scheme.Name()
	} else if cert.PublicKeyAlgorithm != x509.UnknownPublicKeyAlgorithm {
		c.Key = cert.PublicKeyAlgorithm.String()
	}
	switch key := cert.PublicKey.(type) {
	case *rsa.PublicKey:
		c.KeyBits = key.N.BitLen()
	case *ecdsa.PublicKey:
		c.KeyBits = key.Params().BitSize
	}
}

func texts[T any](names []T) (list []string) {
	for _, name := range names {
		list = append(list, safetext.Cut(fmt.Sprint(name), longestName))
	}
	return list
}
