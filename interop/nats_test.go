package interop

import (
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// Routes always have mutual TLS. The long timeouts are for a busy machine.
const natsConfig = `listen: "127.0.0.1:-1"
tls { cert_file: server.pem, key_file: server.key, ca_file: roots.pem, verify: true, timeout: 30 }
cluster {
	name: interop
	listen: "127.0.0.1:-1"
	tls { cert_file: peer.pem, key_file: peer.key, ca_file: roots.pem, timeout: 30 }
}`

// startNATS starts a node, and returns its addresses for clients and for other nodes.
func startNATS(t *testing.T, p filePKI, env string, args ...string) (node unmodified, addr, route string) {
	p.issuePeer()
	PutFile(p.file("nats.conf"), natsConfig)
	node = startUnmodified(t, p, env, "nats-server", append(args, "--config", "nats.conf")...)
	addr = node.Await(`Listening for client connections on (\S+)\n`)
	return node, addr, "nats://" + node.Await(`Listening for route connections on (\S+)\n`)
}

func TestUnmodifiedNATS(t *testing.T) {
	scheme := falcon.Falcon512()
	postQuantum, classical := newSites(t, scheme)
	const answer = "echo of hello"

	t.Run("cluster", func(t *testing.T) {
		first, firstAddr, route := startNATS(t, postQuantum, requireAll)
		second, secondAddr, _ := startNATS(t, postQuantum, requireAll, "--routes", route)
		client := startUnmodified(t, postQuantum, requireAll, "natsecho", firstAddr, secondAddr)
		client.succeeds(t, answer)
		client.wasPostQuantum(t, "client", 2, scheme)
		first.wasPostQuantum(t, "server", 2, scheme) // for the client, and for the routes
		second.wasPostQuantum(t, "server", 1, scheme)
		second.wasPostQuantum(t, "client", 1, scheme)
	})

	eachPolicy(t, "node with a classical certificate", func(t *testing.T, policy string) {
		node, _, route := startNATS(t, postQuantum, policy)
		startNATS(t, classical, prefer, "--routes", route)
		node.judged(t, "server", policy)
	})

	service{
		serve: func(t *testing.T, p filePKI, env string) (unmodified, string) {
			node, addr, _ := startNATS(t, p, env)
			return node, addr
		},
		call: func(t *testing.T, p filePKI, env, addr string) unmodified {
			return startUnmodified(t, p, env, "natsecho", addr, addr)
		},
		answer: answer,
	}.refusesClassicalPeers(t, postQuantum, classical)
}
