// Package pki reads, writes and verifies keys, certificates, requests and
// revocation lists of any signature scheme, with crypto/x509's types.
//
// Most programs need two calls, one for their own identity and one for the
// roots that they trust:
//
//	cert, err := pki.LoadKeyPair("server.pem", "server.key")
//	roots, err := pki.LoadPool("root.pem")
//
// Those functions know the built-in schemes. A [Set] can take schemes of your
// own as well. It has a method for each function that loads or verifies, and the
// rest of the API, such as issuing. [Builtin] returns the built-in set.
//
// Files may be PEM, DER, PKCS #7 or PKCS #12, and are read as people have them: with any line
// ends or indentation, in UTF-16, with text around the blocks, with the key and
// the chain together and in any order. A damaged block is always an error.
package pki

import "github.com/hybridtls/hybridtls/internal/pki/certpath"

type (
	CRLUpdate        = certpath.CRLUpdate
	Entry            = certpath.Entry
	File             = certpath.File
	Hierarchy        = certpath.Hierarchy
	HierarchyOptions = certpath.HierarchyOptions
	Reason           = certpath.Reason
	RenewOptions     = certpath.RenewOptions
	RevokedError     = certpath.RevokedError
	Set              = certpath.Set
	SignOptions      = certpath.SignOptions
	Trust            = certpath.Trust
	TrustFiles       = certpath.TrustFiles
	VerifyOptions    = certpath.VerifyOptions
)

const (
	AffiliationChanged   = certpath.AffiliationChanged
	CACompromise         = certpath.CACompromise
	CessationOfOperation = certpath.CessationOfOperation
	KeyCompromise        = certpath.KeyCompromise
	MaxFileSize          = certpath.MaxFileSize
	PrivilegeWithdrawn   = certpath.PrivilegeWithdrawn
	StateSuffix          = certpath.StateSuffix
	Superseded           = certpath.Superseded
	Unspecified          = certpath.Unspecified
)

var (
	ErrNotInFile      = certpath.ErrNotInFile
	ErrOtherIssuer    = certpath.ErrOtherIssuer
	ErrPasswordNeeded = certpath.ErrPasswordNeeded
	ErrWrongPassword  = certpath.ErrWrongPassword
)

var (
	AddCert            = certpath.AddCert
	AlgorithmOIDs      = certpath.AlgorithmOIDs
	AppendCertsFromPEM = certpath.AppendCertsFromPEM
	Builtin            = certpath.Builtin
	CheckCRLs          = certpath.CheckCRLs
	CheckTrustSettings = certpath.CheckTrustSettings
	EncodeCertificates = certpath.EncodeCertificates
	FormatName         = certpath.FormatName
	KeyPair            = certpath.KeyPair
	LeftOut            = certpath.LeftOut
	LoadKeyPair        = certpath.LoadKeyPair
	LoadPool           = certpath.LoadPool
	LoadTrust          = certpath.LoadTrust
	NewHierarchy       = certpath.NewHierarchy
	ParseCertificate   = certpath.ParseCertificate
	ParseNames         = certpath.ParseNames
	Permit             = certpath.Permit
	ReadPassword       = certpath.ReadPassword
	Reasons            = certpath.Reasons
	Requested          = certpath.Requested
	Revocation         = certpath.Revocation
	SelfIssued         = certpath.SelfIssued
	SortChain          = certpath.SortChain
	Verify             = certpath.Verify
	With               = certpath.With
)
