package judge

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// holdToBound returns the paths that pass the lists which have come with the roots. Only a
// path that has a CA with such a list needs one for each certificate. The program never
// asked for revocation, so its other roots must go on working without.
func holdToBound(f *Facts, trust *Trust, paths [][]*x509.Certificate) (passed [][]*x509.Certificate, err error) {
	options := trust.VerifyOptions
	options.CRLs, options.RequireCRLs, options.Intermediates = trust.Bound, false, f.Certificates[1:]
	hasList := func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(trust.Bound, func(list *x509.RevocationList) bool {
			return format.NamesIssuer(list.RawIssuer, list.AuthorityKeyId, ca)
		})
	}
	for i, path := range paths {
		options.PartialCRLs = !slices.ContainsFunc(path, hasList)
		if _, fault := trust.Set.Recheck(paths[i:i+1], options); fault != nil {
			err = cmp.Or(err, fault)
		} else {
			passed = append(passed, path)
		}
	}
	if passed == nil {
		return nil, fmt.Errorf("%w (the lists are in the program's file of roots; a rule's crls can take them instead)", err)
	}
	return passed, nil
}
