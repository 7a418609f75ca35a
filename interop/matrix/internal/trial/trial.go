// Package trial has the messages between the test and the program that runs its handshakes.
package trial

import "time"

// The files in a trial's folder.
const (
	Roots    = "roots.pem"
	LaxRoots = "lax.pem"   // under which sessions are made and tunnels opened, without lists
	Lists    = "lists.pem" // absent if there are none
	Peer     = "peer.pem"  // the chain that is judged, as it is sent
	PeerKey  = "peer.key"
	Own      = "own.pem" // a certificate and key for the side that judges
)

// Host is the name that a client asks for.
const Host = "peer.example.org"

// A Request asks for the verdicts of some paths.
type Request struct {
	Dir   string
	Paths []Path
	At    time.Time // of the verdict; configs and sessions are made before it, by the real clock
	Options
}

// Options are those of the side that judges.
type Options struct {
	IsClient     bool
	PartialLists bool
	NamePurpose  bool // it loads its roots for one purpose
	ClonePool    bool // and uses a clone of that pool
	RulesVerify  bool // under HYBRIDTLS_CONFIG, it leaves the roots to the rule
}

// A Path is a way to set up a config, and a stack to run it.
type Path struct {
	Setup Setup
	Stack Stack
}

// A Setup says how the roots and the lists get into a config.
type Setup string

const (
	WithOptions  Setup = "options"
	Guarded      Setup = "a guarded config"
	EitherRole   Setup = "a guarded config for either role"
	LostEarly    Setup = "a guarded config without its VerifyPeerCertificate"
	LostLate     Setup = "a guarded config without its VerifyConnection"
	Watched      Setup = "a Watcher"
	Unaware      Setup = "only crypto/x509"
	UnderRules   Setup = "rules"
	OnlyOurRoots Setup = "only a pool from pki"
)

// A Stack runs handshakes.
type Stack string

const (
	Ours   Stack = "tlsext"
	Ours12 Stack = "tlsext in TLS 1.2"
	Std    Stack = "crypto/tls"
	Std12  Stack = "crypto/tls in TLS 1.2"
	QUIC   Stack = "QUIC"
)

// A Result is that of one path. Fresh is a first handshake, and Returning one that has a session if it could get one.
type Result struct{ Fresh, Returning Outcome }

// An Outcome is that of one connection.
type Outcome struct {
	Admitted bool // the server has read the client's data
	Resumed  bool
	Err      string
}
