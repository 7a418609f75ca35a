// Package probe finds out whether a server is post-quantum, and if not, why.
//
//	result := probe.Probe(ctx, "example.com:443", probe.Options{})
//	fmt.Println(result.Verdict, result.NextStep)
//
// A probe is some thirty connections to each address, one at a time, that carry no data. It offers
// every group, so it also finds a server that accepts SIKE, which is broken.
//
// It finds the groups, the schemes and the versions by offering what is left and removing what the
// server picks. It lists the groups and schemes of TLS 1.3 only, and offers no anonymous or
// pre-shared-key suite, so a server without a certificate is inconclusive. At least four connections
// are the same ordinary handshake, one of them in two segments. If the answers differ, the worst decides.
//
// A closed connection can mean "not this hello" or "not now". So such a hello is repeated between
// controls, which are hellos that the server has accepted before. If a control fails too, the probe
// backs off, for a little longer than its timeout in all. What it still cannot establish is listed as
// untested, and is not compared with a baseline. An address that cannot be reached fails a
// requirement, unless it refuses connections, in which case clients pass over it too.
package probe
