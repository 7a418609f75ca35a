package certpath_test

import (
	"crypto/x509"
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

// pkitsRefused gives the reasons for which valid chains of NIST's PKITS are refused.
var pkitsRefused = map[string]string{
	"crypto/x509 has no DSA":                       "4.1.4 4.1.5",
	"crypto/x509 compares names byte for byte":     "4.3.3 4.3.4 4.3.5 4.3.10 4.3.11",
	"crypto/x509 counts self-issued CAs in a path": "4.6.15 4.6.17",
	"crypto/x509 has no constraints on subjects":   "4.13.1 4.13.4 4.13.5 4.13.6 4.13.11 4.13.14 4.13.18 4.13.19 4.13.27",
	"crypto/x509 excludes a host's subdomains too": "4.13.25 4.13.36",
	"crypto/x509 reads no relative point names":    "4.14.4 4.14.5 4.14.29",
	"indirect lists cover nothing":                 "4.14.22 4.14.24 4.14.25 4.14.28 4.14.30 4.14.33",
	"delta lists are refused":                      "4.15.2 4.15.5 4.15.7 4.15.8",
}

// pkitsListed are the invalid chains with a certificate on a list that is given.
const pkitsListed = "4.4.2 4.4.3 4.4.15 4.4.18 4.4.20 4.5.2 4.5.5 4.5.7 4.14.2 4.14.6 4.14.15 4.14.16 4.14.20 4.14.21 4.14.23 4.15.3 4.15.4 4.15.6 4.15.9"

func TestPKITS(t *testing.T) {
	dir := testenv.Vectors(t, "pkits")
	table := csv.NewReader(strings.NewReader(string(Must(os.ReadFile(filepath.Join(dir, "cases.tsv"))))))
	table.Comma = '\t'
	rows := Must(table.ReadAll())[1:]
	if len(rows) != 214 {
		t.Fatalf("there are %d cases, want 214", len(rows))
	}
	refused, listed := make(map[string]bool), make(map[string]bool)
	for _, tests := range pkitsRefused {
		for test := range strings.FieldsSeq(tests) {
			refused[test] = true
		}
	}
	for test := range strings.FieldsSeq(pkitsListed) {
		listed[test] = true
	}
	for _, row := range rows {
		test, certs, crls := row[0], strings.Split(row[2], ","), strings.Split(row[3], ",")
		want := row[1] == "valid" && !refused[test]
		if err := verifyPKITS(dir, certs, crls, true); (err == nil) != want {
			t.Errorf("%s, %s: %v", test, row[4], err)
		}
		if err := verifyPKITS(dir, certs, crls, false); want && err != nil || listed[test] && err == nil {
			t.Errorf("%s, %s, with PartialCRLs: %v", test, row[4], err)
		}
	}
}

// verifyPKITS takes the names of certificates, from the root to the leaf, and of lists.
func verifyPKITS(dir string, certNames, crlNames []string, strict bool) error {
	opts := certpath.VerifyOptions{CurrentTime: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), KeyUsages: EveryUsage, PartialCRLs: !strict}
	var certs []*x509.Certificate
	for _, name := range certNames {
		parsed, err := Must(Algorithms.ReadFile(filepath.Join(dir, "certs", name+".crt"))).Certificates()
		if err != nil {
			return err
		}
		certs = append(certs, parsed...)
	}
	for _, name := range crlNames {
		parsed, err := Must(Algorithms.ReadFile(filepath.Join(dir, "crls", name+".crl"))).CRLs()
		if err != nil {
			return err
		}
		opts.CRLs = append(opts.CRLs, parsed...)
	}
	opts.Roots, opts.Intermediates = PoolOf(certs[0]), certs[1:len(certs)-1]
	return ErrorOf(Algorithms.Verify(certs[len(certs)-1], opts))
}
