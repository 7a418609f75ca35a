package tlsext_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Each folder of testdata/stored was written by an earlier version, and is never
// rewritten. Its keys, certificates and session must go on working.
func TestStoredFiles(t *testing.T) {
	folders := Must(filepath.Glob("../testdata/stored/*/*"))
	WantEqual(t, "there are folders", len(folders) > 0, true)
	for _, dir := range folders {
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			in := func(name string) string { return filepath.Join(dir, name) }
			h := &pki.Hierarchy{
				Roots:  Must(pki.LoadPool(in("root.pem"))),
				Root:   Must(pki.Builtin().LoadKeyPairWithPassword(in("root.pem"), in("root.key"), []byte("hybridtls-test"))),
				Server: Must(pki.LoadKeyPair(in("server.pem"), in("server.key"))),
				Client: Must(pki.LoadKeyPair(in("client.pem"), in("client.key"))),
			}
			client, server := mutualSides(h)
			client.Time = func() time.Time { return h.Server.Leaf.NotBefore.Add(48 * time.Hour) }
			server.Time = client.Time
			server.SetSessionTicketKeys([][32]byte{{1}})
			resumeStored := func(ticket, session string) {
				cache := new(diskCache)
				client.ClientSessionCache = cache
				connect(t, client, server)

				if _, err := os.Stat(ticket); err != nil && os.Getenv("HYBRIDTLS_UPDATE") != "" { // a new folder
					os.WriteFile(ticket, cache.ticket, 0o666)
					os.WriteFile(session, cache.state, 0o666)
				}
				*cache = diskCache{Must(os.ReadFile(ticket)), Must(os.ReadFile(session))}
				_, s := wantResumed(t, client, server, true)
				WantEqual(t, "client", s.ConnectionState().VerifiedChains[0][0].Equal(h.Client.Leaf), true)
			}
			resumeStored(in("ticket"), in("session"))
			if filepath.Base(filepath.Dir(dir)) == "1" && filepath.Base(dir) == "falcon512" {
				client.with(tlsext.WithSuites(ownSuite))
				server.with(tlsext.WithSuites(ownSuite))
				resumeStored("../testdata/stored/suite1.ticket", "../testdata/stored/suite1.session")
			}
		})
	}
}
