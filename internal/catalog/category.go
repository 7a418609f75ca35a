package catalog

import (
	"regexp"
	"strings"
)

// categories has the security category that NIST or the authors give each
// post-quantum parameter set, by the part of an algorithm's name that stands for it.
var categories = map[string]int{
	"mlkem512": 1, "mlkem768": 3, "mlkem1024": 5,
	"kyber512": 1, "kyber768": 3,
	"newhope512": 1, "newhope1024": 5,
	"ntruplus768": 1, "ntruplus864": 3, "ntruplus1152": 5, // by their authors' estimates beside Kyber's
	"smaugt1": 1, "smaugt3": 3, "smaugt5": 5,
	"mldsa44": 2, "mldsa65": 3, "mldsa87": 5,
	"falcon512": 1, "falconpadded512": 1, "falcon1024": 5, "falconpadded1024": 5,
	"slhdsa_sha2_128": 1, "slhdsa_sha2_192": 3, "slhdsa_sha2_256": 5,
	"slhdsa_shake_128": 1, "slhdsa_shake_192": 3, "slhdsa_shake_256": 5,
	"xmss_sha2_": 5, "xmss_shake256_": 5, "xmssmt_sha2_": 5, "xmssmt_shake256_": 5,
	"xmss": 1, // the sets on SHAKE128, and a signature whose set is not known
}

// Category returns the security category, from 1 to 5, of the group or scheme of
// that name, or 0 if it is not known to be post-quantum. It is for comparing stored
// results, which hold only names. No connection's verdict depends on it.
func Category(name string) (category int) {
	name = strings.ToLower(name)
	for part, c := range categories {
		if strings.Contains(name, part) {
			category = max(category, c)
		}
	}
	return category
}

// classicalNames matches the names that a probe gives to classical algorithms, and to groups with SIKE, which is broken.
var classicalNames = regexp.MustCompile(`(?i)^((sha\d+|md\d)-rsa(pss)?|(ec)?dsa([-_].*)?|rsa([-_].*)?|ed(25519|448)|x(25519|448)(_sike.*)?|p-\d+|(ff)?dhe\d*|brainpool.*|secp256k1)$`)

// IsClassical reports whether the group, key or scheme of that name is known to fall to a quantum computer.
func IsClassical(name string) bool { return classicalNames.MatchString(name) }
