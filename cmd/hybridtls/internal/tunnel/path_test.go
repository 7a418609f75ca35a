package tunnel

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/pires/go-proxyproto/tlvparse"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

// A pathFault ends one direction of the path between the two ends, after some records.
type pathFault struct {
	from, records int
	within        bool // of the next record
	byReset       bool
}

// through makes the rig's near ends dial a relay, which gives each connection the fault of the moment.
func (r *rig) through(faults *atomic.Pointer[pathFault]) {
	relay, far := Loopback(r.t), r.far.addr.String()
	r.far.addr = relay.Addr()
	go func() {
		for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
			ends, fault := [2]halfCloser{r.own(conn), r.own(Must(net.Dial("tcp", far)))}, faults.Load()
			for from := range ends {
				go fault.relay(ends[from], ends[1-from], from == fault.from)
			}
		}
	}()
}

func (f pathFault) relay(from, to halfCloser, strikes bool) {
	for passed := 0; ; passed++ {
		header := make([]byte, 5)
		_, err := io.ReadFull(from, header)
		if due := strikes && passed == f.records; err == nil && !due {
			_, err = io.CopyN(to, io.MultiReader(bytes.NewReader(header), from), 5+int64(binary.BigEndian.Uint16(header[3:])))
		} else if err == nil {
			if f.within {
				to.Write(header)
			}
			if f.byReset {
				reset(to)
			}
			to.CloseWrite()
			io.Copy(io.Discard, from)
			return
		}
		if err == io.EOF {
			to.CloseWrite()
			return
		} else if err != nil {
			reset(to)
			return
		}
	}
}

// TestModelOfThePath cuts the path at a random record, from the first flight on.
func TestModelOfThePath(t *testing.T) {
	needLinux(t)
	r, faults := newRig(t, false).start(), new(atomic.Pointer[pathFault])
	r.through(faults)
	near, whole := r.near(r.leaf("client")), stream()[:100_000]
	type result struct {
		size int
		err  error
	}
	exchange := func(conn halfCloser) result {
		defer conn.Close()
		wrote := make(chan error, 1)
		go func() {
			_, err := conn.Write(whole)
			conn.CloseWrite()
			wrote <- err
		}()
		got, err := io.ReadAll(conn)
		return result{len(got), cmp.Or(err, <-wrote)}
	}
	uploads := make(chan result, *scripts)
	go func() {
		for conn, err := r.backend.Accept(); err == nil; conn, err = r.backend.Accept() {
			go func() { uploads <- exchange(r.own(conn)) }()
		}
	}()
	var results []result
	for seed := range uint64(*scripts) {
		random := rand.New(rand.NewPCG(seed, 0))
		faults.Store(&pathFault{random.IntN(2), random.IntN(16), random.IntN(4) == 0, random.IntN(4) == 0})
		if conn, err := net.Dial("tcp", near.addr.String()); err == nil {
			results = append(results, exchange(r.own(conn)))
		}
	}
	for len(uploads) > 0 {
		results = append(results, <-uploads)
	}
	cut := 0
	for _, got := range results {
		if got.size < len(whole) {
			cut++
		}
		if got.size < len(whole) && got.err == nil || os.IsTimeout(got.err) {
			t.Errorf("%d bytes, and %v", got.size, got.err)
		}
	}
	if cut == 0 || cut == len(results) || !strings.Contains(near.output()+r.far.output(), "--allow-bare-fin") {
		t.Errorf("%d of %d streams were cut", cut, len(results))
	}
}

func TestBareFINOnRequest(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		for _, test := range []struct{ allowed, notifies bool }{{false, false}, {true, false}, {false, true}} {
			r := newRig(t, false)
			r.bareFIN = test.allowed
			config := r.start().clientConfig(r.leaf("client"))
			config.MaxVersion = version
			client := Must(tls.Dial("tcp", r.far.addr.String(), config))
			backend := r.accept()
			ping(t, r.own(client), backend)
			if test.notifies {
				client.CloseWrite()
			}
			if client.NetConn().(*net.TCPConn).CloseWrite(); test.allowed || test.notifies {
				expectAll(t, backend, nil)
			} else {
				expectReset(t, backend)
			}
		}
	}
}

func TestUnixSocketsAreResetToo(t *testing.T) {
	needLinux(t)
	for name, test := range map[string]struct{ greeting, buffer int }{"a word": {5, 0}, "bulk": {4 << 20, 0}, "a small buffer": {1 << 20, 4 << 10}} {
		r := newRig(t, false)
		r.backend = Must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
		defer r.backend.Close()
		near := r.start().near(r.leaf("client"))
		for _, whole := range []bool{true, false} {
			client, backend := r.pair(near.addr)
			if test.buffer > 0 {
				backend.(*net.UnixConn).SetWriteBuffer(test.buffer)
			}
			go backend.Write(stream()[:test.greeting])
			if got := Must(io.ReadAll(io.LimitReader(client, int64(test.greeting)))); !bytes.Equal(got, stream()[:test.greeting]) {
				t.Fatalf("%s is garbled", name)
			}
			time.Sleep(20 * time.Millisecond)
			ping(t, backend, client)
			if whole {
				client.Close()
				expectAll(t, backend, nil)
				backend.Close()
			} else {
				reset(client)
				expectReset(t, backend)
			}
		}
	}
}

func TestQUICTriesEachAddress(t *testing.T) {
	r := newRig(t, true).start()
	testenv.Resolve(t, map[string][]string{"pair.test": {"127.0.0.2", "127.0.0.1"}})
	d, config := r.dialer(), r.clientConfig(r.leaf("client"))
	d.Addr, config.ServerName = strings.Replace(d.Addr, "127.0.0.1", "pair.test", 1), "localhost"
	defer Must(d.Dial(t.Context(), config)).Close() // not before the far end has finished its handshake
	r.far.await(`INFO.*transport=quic role=server remote_addr=127\.0\.0\.1:`)
}

func TestHeaderTellsWhatWasPostQuantum(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		r.proxy = true
		_, backend := r.pair(r.start().near(r.leaf("client")).addr)
		fields := Must(Must(proxyproto.Read(bufio.NewReader(backend))).TLVs())
		ssl, _ := tlvparse.FindSSL(fields)
		group, _ := ssl.SSLGroup()
		scheme, _ := ssl.SSLSigScheme()
		verdict := slices.IndexFunc(fields, func(f proxyproto.TLV) bool { return f.Type == typePostQuantum && string(f.Value) == "kex" })
		if group != "X25519MLKEM768" || scheme != "ecdsa_secp256r1_sha256" || verdict < 0 {
			t.Errorf("%s, %s and %q", group, scheme, fields)
		}
	})
}

func TestHealthTellsOfStaleTrust(t *testing.T) {
	r := newRig(t, false).start()
	get := r.far.status()
	PutFile(r.far.trust, "not a root")
	r.far.Reload()
	if code, page := get("/healthz"); code != http.StatusServiceUnavailable || !strings.Contains(page, "could not be reloaded") {
		t.Errorf("%d %s", code, page)
	}
	r.far.writeTrust(r.ca)
	r.far.Reload()
	if code, page := get("/healthz"); page != "ok\n" {
		t.Errorf("%d %s", code, page)
	}
}
