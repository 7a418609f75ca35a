package daemon

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hybridtls/hybridtls/internal/reload"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
)

func TestExpiryIsToldDaily(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain := testpki.Leaf("localhost", sig.ECDSAP256(), nil, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(31*day + time.Hour) })
		pair := reload.Pair{Name: "own.pem", Load: func() (tls.Certificate, error) { return chain, nil }}
		log := Must(os.Create(filepath.Join(t.TempDir(), "log")))
		defer log.Close()
		n := Must(NewService(&Source{Template: new(tls.Config), Pairs: []reload.Pair{pair}}, Limits{}, NewLogger(log, false)))
		go n.warnDaily(t.Context())
		for _, want := range []int{0, 0, 1, 2} {
			synctest.Wait()
			if got := strings.Count(string(Must(os.ReadFile(log.Name()))), `"expires soon" kind=certificate name=own.pem`); got != want {
				t.Errorf("%d warnings, want %d", got, want)
			}
			time.Sleep(day)
		}
		time.Sleep(30 * day)
		WantError(t, n.health(), "own.pem")
	})
}

func TestLogCutsLongText(t *testing.T) {
	long := "\u202e" + strings.Repeat("é", 30_000)
	for _, asJSON := range []bool{false, true} {
		var out bytes.Buffer
		NewLogger(&out, asJSON).Warn("connection", "server_name", long, "peer_names", []string{long, "short"}, "error", fmt.Errorf("%s", long))
		if line := out.String(); len(line) > 2000 || strings.Contains(line, "\u202e") || !strings.Contains(line, "short") || json.Valid(out.Bytes()) != asJSON {
			t.Errorf("the line is %s", line)
		}
	}
}

func TestLogCutsLongLists(t *testing.T) {
	var out bytes.Buffer
	NewLogger(&out, false).Warn("connection", "offered_groups", slices.Repeat([]string{"0x1234"}, 30_000))
	if out.Len() > 1000 {
		t.Errorf("the line has %d bytes", out.Len())
	}
}
