package interop

import (
	"testing"

	"github.com/hybridtls/hybridtls/sig/falcon"
)

func TestUnmodifiedGRPC(t *testing.T) {
	scheme := falcon.Falcon512()
	postQuantum, classical := newSites(t, scheme)
	health := service{
		serve: func(t *testing.T, p filePKI, env string) (unmodified, string) {
			server := startUnmodified(t, p, env, "grpchealth", "server", "127.0.0.1:0")
			return server, server.Await(`listening on (\S+)\n`)
		},
		call: func(t *testing.T, p filePKI, env, addr string) unmodified {
			return startUnmodified(t, p, env, "grpchealth", "client", addr)
		},
		answer: "the server is SERVING",
	}

	server, addr := health.serve(t, postQuantum, requireAll)
	client := health.call(t, postQuantum, requireAll, addr)
	client.succeeds(t, health.answer)
	client.wasPostQuantum(t, "client", 1, scheme)
	server.wasPostQuantum(t, "server", 1, scheme)

	health.refusesClassicalPeers(t, postQuantum, classical)
}
