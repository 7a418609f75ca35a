package crl

import (
	"cmp"
	"fmt"
)

// A Reason is why a certificate was revoked (RFC 5280, Section 5.3.1).
type Reason int

// The reasons for revoking a certificate for good.
const (
	Unspecified          Reason = 0
	KeyCompromise        Reason = 1
	CACompromise         Reason = 2
	AffiliationChanged   Reason = 3
	Superseded           Reason = 4
	CessationOfOperation Reason = 5
	PrivilegeWithdrawn   Reason = 9
)

// Hold is certificateHold, the one kind of revocation that a later list can undo. We never set it.
const Hold Reason = 6

// Reasons returns the reasons for revoking a certificate for good.
func Reasons() []Reason {
	return []Reason{Unspecified, KeyCompromise, CACompromise, AffiliationChanged, Superseded, CessationOfOperation, PrivilegeWithdrawn}
}

var reasonNames = map[Reason]string{
	0: "unspecified", 1: "keyCompromise", 2: "cACompromise", 3: "affiliationChanged", 4: "superseded",
	5: "cessationOfOperation", 6: "certificateHold", 8: "removeFromCRL", 9: "privilegeWithdrawn", 10: "aACompromise",
}

// String returns the name in the RFC, such as "keyCompromise".
func (r Reason) String() string { return cmp.Or(reasonNames[r], fmt.Sprint("reason ", int(r))) }
