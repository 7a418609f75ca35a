// Package anchor has the trust anchor IDs of draft-ietf-tls-trust-anchor-ids-07, whose sections its comments cite.
// An ID is a short name for a root, or for a group of roots, by which a peer says which chains it can verify.
package anchor

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"strings"
)

// An ID is a relative OID in its binary form (Section 4).
type ID string

// MaxID limits the bytes of an ID.
const MaxID = 32

// An OID of crypto/x509's is this one byte, which stands for "0.0", and then a relative OID.
const oidStart, oidStartText = "\x00", "0.0."

// encode returns the binary form of some numbers with dots between them.
func encode(text string) (string, bool) {
	const longest = 255
	if len(text) > longest {
		return "", false
	}
	oid, err := x509.ParseOID(oidStartText + text)
	encoded, _ := oid.MarshalBinary()
	return strings.TrimPrefix(string(encoded), oidStart), err == nil
}

// ParseID reads an ID as it is written, such as "32473.1".
func ParseID(text string) (ID, error) {
	encoded, ok := encode(text)
	if !ok || len(encoded) > MaxID {
		return "", fmt.Errorf("%.80q is not a trust anchor ID, which is numbers with dots between them, such as 32473.1, and has at most %d bytes", text, MaxID)
	}
	return ID(encoded), nil
}

// ParseIDs is [ParseID] for a list.
func ParseIDs(texts []string) (ids []ID, err error) {
	for _, text := range texts {
		id, err := ParseID(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// String gives a malformed ID, as a peer may send, in hexadecimal.
func (id ID) String() string {
	var oid x509.OID
	if id == "" || len(id) > MaxID || oid.UnmarshalBinary([]byte(oidStart+id)) != nil {
		return fmt.Sprintf("0x%.64x", string(id))
	}
	return strings.TrimPrefix(oid.String(), oidStartText)
}

// A Pattern stands for the IDs of some groups. It has the least and the greatest value of each of their numbers (Section 5.3.1).
type Pattern string

const infinity = "\x80"

// ParsePattern reads one as it is written, such as "32473.{1-5}.{7-}".
func ParsePattern(text string) (pattern Pattern, err error) {
	const longest = 255
	for part := range strings.SplitSeq(text, ".") {
		low, high, ok := part, part, true
		if inner, isRange := strings.CutPrefix(part, "{"); isRange {
			inner, closed := strings.CutSuffix(inner, "}")
			low, high, ok = strings.Cut(inner, "-")
			ok = ok && closed
		}
		least, lowOK := encode(low)
		most, highOK := encode(high)
		if high == "" {
			most, highOK = infinity, true
		}
		if pattern += Pattern(least + most); !ok || !lowOK || !highOK || most != infinity && compare(least, most) > 0 || len(pattern) > longest {
			return "", fmt.Errorf("%.80q is not a pattern of trust anchor groups, such as 32473.2.{3-}", text)
		}
	}
	return pattern, nil
}

// cutNumber returns an empty number unless s begins with a whole one in its shortest form.
func cutNumber(s string) (number, rest string) {
	for i := 0; i < len(s) && s[0] != 0x80; i++ {
		if s[i] < 0x80 {
			return s[:i+1], s[i+1:]
		}
	}
	return "", s
}

func compare(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

// Contains reports whether each number of id is within its bounds.
func (p Pattern) Contains(id ID) bool {
	bounds, numbers := string(p), string(id)
	for numbers != "" {
		var value, least, most string
		value, numbers = cutNumber(numbers)
		least, bounds = cutNumber(bounds)
		if value == "" || least == "" || compare(value, least) < 0 {
			return false
		}
		if rest, open := strings.CutPrefix(bounds, infinity); open {
			bounds = rest
		} else if most, bounds = cutNumber(bounds); compare(value, most) > 0 {
			return false
		}
	}
	return bounds == ""
}
