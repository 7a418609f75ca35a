package daemon

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/reload"
)

func (s *Source) policy() judge.Policy { return environment.Options(s.Options).Policy }

// checkRoots fails if the policy would refuse every peer for its root. A rule may have better ones.
func (s *Source) checkRoots(files *reload.Credentials) error {
	policy, roots := s.policy(), slices.Concat(files.Roots...)
	allowed := func(root *x509.Certificate) bool {
		return policy.AllowsChain(judge.RatePaths(certpath.Builtin(), [][]*x509.Certificate{{root}}))
	}
	if len(roots) == 0 || len(s.Rules) > 0 || slices.ContainsFunc(roots, allowed) {
		return nil
	}
	return fmt.Errorf("%w, and %s allows none of the roots, so every peer would be refused", judge.ErrPolicy, judge.PolicyNames[policy])
}

// Doubts returns each reason why an honest peer may have to fail, although the files are in force.
func (k *Keeper) Doubts() (doubts []error) {
	doubt := func(when bool, format string, args ...any) {
		if when {
			doubts = append(doubts, fmt.Errorf(format, args...))
		}
	}
	s, files := k.Source, k.store.Current()
	for _, chain := range files.Chains {
		leaf := chain.Certs[0]
		doubt(!s.IsClient && len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.URIs) == 0, "%s has no alternative name, so clients cannot verify it for any host", chain.Name)
		doubt(leaf.KeyUsage != 0 && leaf.KeyUsage&x509.KeyUsageDigitalSignature == 0, "%s does not allow its key to sign, which TLS 1.3 needs", chain.Name)
		doubt(!s.policy().AllowsChain(judge.RateChain(certpath.Builtin(), chain.Certs)), "the policy does not allow %s, so no peer will get it", chain.Name)
		for _, cert := range chain.Certs {
			doubt(slices.ContainsFunc(files.CRLs, func(list *x509.RevocationList) bool { return lists(list, cert) }),
				"%s has the certificate %q, which our own lists revoke", chain.Name, format.Name(cert.RawSubject))
		}
	}
	for _, root := range slices.Concat(files.Roots...) {
		isIssuer := func(list *x509.RevocationList) bool {
			return format.NamesIssuer(list.RawIssuer, list.AuthorityKeyId, root)
		}
		doubt(len(files.CRLs) > 0 && !s.PartialCRLs && !slices.ContainsFunc(files.CRLs, isIssuer),
			"the CA %q has no revocation list, so its peers will be refused; give one, or --crl-partial", format.Name(root.RawSubject))
	}
	const most = 10 // as for a bundle of public roots
	if len(doubts) > most {
		doubts = append(doubts[:most], errors.New("there are more such faults"))
	}
	return doubts
}

func lists(list *x509.RevocationList, cert *x509.Certificate) bool {
	return bytes.Equal(list.RawIssuer, cert.RawIssuer) && slices.ContainsFunc(list.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool {
		return e.SerialNumber.Cmp(cert.SerialNumber) == 0
	})
}
