package matrix

import (
	"cmp"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
)

// These are the cases in which we refuse a path that OpenSSL accepts.
const (
	anchorIsListed = "stricter: a list names the certificate that is trusted"
	keyIsRejected  = "stricter: a rejection holds for every certificate of that name and key"
)

// A verdict has a reason for each path that has failed.
type verdict struct {
	admits  bool
	reasons []string
}

// An oracle asks OpenSSL, which gives up after the first path that it builds. So it is shown
// each path by itself, and a peer may come in if one passes (RFC 5280, Section 6.1).
type oracle struct {
	*rendering
	t       *testing.T
	openssl string
	at      time.Time
}

func (o oracle) verdict() (v verdict) {
	paths := o.pathsFrom(o.certs[:1])
	if paths == nil { // for OpenSSL to confirm
		reason := o.firstError(o.read(trial.Roots), o.read(trial.Peer), nil, 0)
		return verdict{reason == "", []string{reason}}
	}
	for _, path := range paths {
		for _, whole := range o.throughRoots(path) {
			reason := o.checkPath(path)
			if reason == "" && !o.noLists {
				reason = o.checkLists(whole)
			}
			if reason = cmp.Or(reason, o.stricter(path, whole)); reason == "" {
				return verdict{admits: true}
			}
			v.reasons = append(v.reasons, reason)
		}
	}
	return v
}

// issuers returns the certificates that could follow a path.
func (o oracle) issuers(path []*certificate) []*certificate {
	return slices.DeleteFunc(slices.Clone(o.certs), func(c *certificate) bool {
		return c.subject != path[len(path)-1].issuer || slices.ContainsFunc(path, func(below *certificate) bool { return below.subject == c.subject })
	})
}

// pathsFrom returns those that go on through what was sent, and end among the roots. As in
// crypto/x509 and OpenSSL, a leaf that is itself among them has no other.
func (o oracle) pathsFrom(path []*certificate) (paths [][]*certificate) {
	last := path[len(path)-1]
	if last.trusted {
		paths = append(paths, path)
	}
	if last.sent && (len(path) > 1 || !last.trusted) {
		for _, issuer := range o.issuers(path) {
			paths = append(paths, o.pathsFrom(append(slices.Clip(path), issuer))...)
		}
	}
	return paths
}

// throughRoots returns the ways in which a path goes on among the valid roots, as far as each does.
// It is on these that lists are checked, as OpenSSL does without -partial_chain.
func (o oracle) throughRoots(path []*certificate) (paths [][]*certificate) {
	for _, c := range o.issuers(path) {
		if c.trusted && !o.rejects(c) && !(c.has(expired) && o.at.After(runsOut)) {
			paths = append(paths, o.throughRoots(append(slices.Clip(path), c))...)
		}
	}
	if paths == nil {
		return [][]*certificate{path}
	}
	return paths
}

func (o oracle) rejects(c *certificate) bool {
	return slices.ContainsFunc(o.certs, func(other *certificate) bool {
		return other.subject == c.subject && (other.has(distrusted) || other.has(trustedOnlyFor))
	})
}

func (o oracle) stricter(path, whole []*certificate) string {
	switch {
	case slices.ContainsFunc(path, o.rejects):
		return keyIsRejected
	case o.isListed(whole[len(whole)-1]):
		return anchorIsListed
	}
	return ""
}

// checkPath is about all but revocation.
func (o oracle) checkPath(path []*certificate) string {
	var roots []byte
	for i, c := range path {
		if i == len(path)-1 || c.has(distrusted) || c.has(trustedOnlyFor) {
			roots = append(roots, o.asRoot(c)...)
		}
	}
	return o.firstError(roots, o.plain(path...), nil, 0)
}

// checkLists is only about revocation. OpenSSL can neither do without a list nor trust a key for
// lists alone, so where we are told to, it gets the same entries under the CA's own key.
func (o oracle) checkLists(path []*certificate) string {
	if len(path) == 1 {
		return ""
	}
	var lists []byte
	sent := o.plain(path...)
	for i, c := range path[1:] {
		ca, signer := c.subject, c.subject.signer
		certified := signer != nil && slices.ContainsFunc(path[i+1:], func(c *certificate) bool { return c.subject == signer.issuer })
		// On a signer's path OpenSSL would want a list for an anchor that is no root.
		excused := certified && !o.isListed(signer) && (signer.trusted || signer.sent && signer.issuer != ca && !path[len(path)-1].selfSigned())
		switch {
		case o.PartialLists, signer == nil && ca.list != missingList, excused:
			lists = append(lists, o.list(ca, ca)...)
		case signer != nil:
			if lists = append(lists, o.list(ca, signer.subject)...); signer.sent {
				sent = append(sent, o.plain(signer)...)
			}
		}
	}
	if lists == nil {
		lists = o.list(o.certs[0].subject, o.certs[0].subject) // which covers nothing
	}
	return o.firstError(o.plain(path[len(path)-1]), sent, lists, len(path)-1)
}

var complaint = regexp.MustCompile(`error \d+ at (\d+) depth lookup: (.*)`)

// firstError runs openssl verify. With lists, it heeds only what is said of them below the anchor's depth.
func (o oracle) firstError(roots, sent, lists []byte, anchor int) string {
	chain := o.write("oracle-chain.pem", sent)
	args := []string{ // under -trusted, the path of a list's signer would have no roots
		"verify", "-CAfile", o.write("oracle-roots.pem", roots), "-no-CApath", "-no-CAstore",
		"-untrusted", chain, "-partial_chain", "-attime", fmt.Sprint(o.at.Unix()),
	}
	switch {
	case lists != nil:
		args = append(args, "-CRLfile", o.write("oracle-lists.pem", lists), "-crl_check_all", "-extended_crl")
	case o.IsClient:
		args = append(args, "-purpose", "sslserver", "-verify_hostname", trial.Host)
	default:
		args = append(args, "-purpose", "sslclient")
	}
	out, err := exec.Command(o.openssl, append(args, chain)...).CombinedOutput()
	complaints := complaint.FindAllStringSubmatch(string(out), -1)
	if (err != nil) != (complaints != nil) {
		o.t.Fatalf("openssl %q: %v\n%s", args, err, out)
	}
	for _, c := range complaints {
		depth, _ := strconv.Atoi(c[1])
		if aboutLists := strings.Contains(c[2], "CRL") || strings.Contains(c[2], "revoked"); lists == nil || aboutLists && depth < anchor {
			return c[2]
		}
	}
	return ""
}
