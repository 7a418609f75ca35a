package quicext_test

import (
	"testing"

	"github.com/quic-go/quic-go"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestCNSA2HasNoEarlyData(t *testing.T) {
	needHook(t)
	h := pkifixture.NewChains(mldsa.MLDSA87())
	const lax, strict = tlsext.RequireAll, tlsext.RequireCNSA2
	for _, policies := range [][2]tlsext.Policy{{lax, lax}, {strict, lax}, {lax, strict}} {
		client, server := configs(h)
		cache, group := newCache(), tlsext.WithGroups(mlkem.MLKEM1024())
		client.ClientSessionCache = cache
		client = ext(client, group, tlsext.WithPolicy(policies[0]))
		listening := socket(t)
		echo(listening, ext(server, group, tlsext.WithPolicy(policies[1])), &quic.Config{Allow0RTT: true})
		for _, resumed := range []bool{false, true} {
			conn := Must(socket(t).DialEarly(t.Context(), listening.Conn.LocalAddr(), client, nil))
			WantEqual(t, "ping", ping(conn), nil)
			cache.wait(t)
			r := quicext.Report(conn)
			WantEqual(t, "resumed, and with early data", [2]bool{r.Resumed, r.EarlyData}, [2]bool{resumed, resumed && policies[0] == policies[1]})
		}
	}
}
