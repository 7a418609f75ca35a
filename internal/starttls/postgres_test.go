package starttls

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func mediated(client, server string) (toServer, toClient string) {
	var answers strings.Builder
	fromClient, fromServer := mediatePostgres(struct {
		io.Reader
		io.Writer
	}{iotest.OneByteReader(strings.NewReader(client)), &answers}, iotest.OneByteReader(strings.NewReader(server)))
	return string(Must(io.ReadAll(fromClient))), answers.String() + string(Must(io.ReadAll(fromServer)))
}

const (
	startup = "\x00\x00\x00\x09\x00\x03\x00\x00\x00"
	version = "v\x00\x00\x00\x0c\x00\x00\x00\x00\x00\x00\x00\x00"
	both    = "R\x00\x00\x00\x2a\x00\x00\x00\x0aSCRAM-SHA-256-PLUS\x00SCRAM-SHA-256\x00\x00"
	unbound = "R\x00\x00\x00\x17\x00\x00\x00\x0aSCRAM-SHA-256\x00\x00"
)

func TestMediatePostgres(t *testing.T) {
	for _, test := range [][4]string{
		{startup, both + both, startup, unbound + both},
		{gssRequest + sslRequest + startup, version + both, startup, "NN" + version + unbound},
		{"abc", both[:30], "abc", both[:30]},
		{"", "E" + both, "", "E" + both},
	} {
		if toServer, toClient := mediated(test[0], test[1]); toServer != test[2] || toClient != test[3] {
			t.Errorf("%q gave %q and %q", test, toServer, toClient)
		}
	}
}

func FuzzMediatePostgres(f *testing.F) {
	f.Add(version + unbound)
	f.Fuzz(func(t *testing.T, server string) {
		if _, got := mediated("", server); got != server && !strings.Contains(server, "-PLUS") {
			t.Errorf("%q became %q", server, got)
		}
	})
}
