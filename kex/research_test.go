package kex_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/kemtest"
	"github.com/hybridtls/hybridtls/kex/mceliece"
	"github.com/hybridtls/hybridtls/kex/newhope"
	"github.com/hybridtls/hybridtls/kex/ntruplus"
	"github.com/hybridtls/hybridtls/kex/smaugt"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

var (
	certificates = Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	serverKey    = sync.OnceValue(mceliece.McEliece348864f().GenerateKey)
	otherKey     = sync.OnceValue(mceliece.McEliece348864f().GenerateKey)
)

// handshake runs one over loopback. A side without groups has the defaults.
func handshake(client, server []hybrid.Group) (r tlsext.Report, clientErr, serverErr error) {
	options := func(groups []hybrid.Group) []tlsext.Option {
		if groups == nil {
			return nil
		}
		return []tlsext.Option{tlsext.WithGroups(groups...)}
	}
	listener := Must(tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificates.Server}}, options(server)...))
	served := make(chan error)
	go func() {
		conn := Must(listener.Accept())
		defer conn.Close()
		listener.Close()
		served <- conn.(*tlsext.Conn).Handshake()
	}()
	config := &tls.Config{RootCAs: certificates.Roots, ServerName: "localhost", MinVersion: tls.VersionTLS13}
	conn := tlsext.Client(Must(net.Dial("tcp", listener.Addr().String())), config, options(client)...)
	defer conn.Close()
	clientErr = conn.Handshake()
	return conn.Report(), clientErr, <-served
}

func TestResearchGroups(t *testing.T) {
	all := slices.Concat(newhope.All(), ntruplus.All(), smaugt.All(), []hybrid.Group{mceliece.ServerGroup(serverKey())})
	for _, c := range []struct {
		group  hybrid.Group
		layout string // the name, the code point, and the sizes of both shares
	}{
		{newhope.X25519NewHope512(), "x25519_newhope512 fed0 960 1152"},
		{newhope.X25519NewHope1024(), "x25519_newhope1024 fed1 1856 2240"},
		{ntruplus.X25519NTRUPlus768(), "x25519_ntruplus768 fed2 1184 1184"},
		{ntruplus.X25519NTRUPlus864(), "x25519_ntruplus864 fed3 1328 1328"},
		{ntruplus.X25519NTRUPlus1152(), "x25519_ntruplus1152 fed4 1760 1760"},
		{smaugt.X25519SMAUGT1(), "x25519_smaugt1 fed6 704 704"},
		{smaugt.X25519SMAUGT3(), "x25519_smaugt3 fed7 1120 1024"},
		{smaugt.X25519SMAUGT5(), "x25519_smaugt5 fed8 1472 1408"},
		{mceliece.ClientGroup(serverKey().Public()), "x25519mlkem768_mceliece348864 fed5 1344 1120"},
	} {
		g, alone := c.group, []hybrid.Group{c.group}
		t.Run(g.Name, func(t *testing.T) {
			if got := fmt.Sprintf("%s %x %d %d", g.Name, uint16(g.ID), g.KEM.PublicKeySize(), g.KEM.CiphertextSize()); got != c.layout {
				t.Errorf("the layout is %q, want %q", got, c.layout)
			}
			for _, client := range [][]hybrid.Group{alone, {classical.P256(), g}} {
				r, clientErr, serverErr := handshake(client, all)
				if err := errors.Join(clientErr, serverErr); err != nil || r.Group != g.Name || !r.PostQuantumKeyExchange || r.Retried != (len(client) > 1) {
					t.Errorf("the report is %+v: %v", r, err)
				}
			}
			if _, err, _ := handshake(alone, nil); err == nil {
				t.Error("a default server accepts it")
			}
			if _, err, _ := handshake(nil, all); err == nil {
				t.Error("a default client offers it")
			}
		})
	}
}

func TestX25519ComesFirst(t *testing.T) {
	for group, kem := range map[hybrid.Group]hybrid.KEM{
		newhope.X25519NewHope512():    newhope.NewHope512(),
		newhope.X25519NewHope1024():   newhope.NewHope1024(),
		ntruplus.X25519NTRUPlus768():  ntruplus.NTRUPlus768(),
		ntruplus.X25519NTRUPlus864():  ntruplus.NTRUPlus864(),
		ntruplus.X25519NTRUPlus1152(): ntruplus.NTRUPlus1152(),
		smaugt.X25519SMAUGT1():        smaugt.SMAUGT1(),
		smaugt.X25519SMAUGT3():        smaugt.SMAUGT3(),
		smaugt.X25519SMAUGT5():        smaugt.SMAUGT5(),
	} {
		key := Must(hybrid.Combine(classical.X25519().KEM, kem).GenerateKey())
		if secret, ciphertext, err := group.KEM.Encapsulate(key.PublicKey()); err != nil || !bytes.Equal(secret, Must(key.Decapsulate(ciphertext))) {
			t.Errorf("%s has another order: %v", group, err)
		}
	}
}

func TestMcElieceShare(t *testing.T) {
	public := serverKey().Public()
	fingerprint, ephemeral := public.Fingerprint(), Must(x25519kyber.X25519MLKEM768().KEM.GenerateKey())
	static, ciphertext := public.Encapsulate()
	secret, reply, err := mceliece.ServerGroup(serverKey()).KEM.Encapsulate(slices.Concat(fingerprint[:], ciphertext, ephemeral.PublicKey()))
	if err != nil || !bytes.Equal(secret, slices.Concat(static, Must(ephemeral.Decapsulate(reply)))) {
		t.Errorf("the secret is not McEliece's followed by X25519MLKEM768's: %v", err)
	}
}

func TestMcElieceKeys(t *testing.T) {
	client := []hybrid.Group{mceliece.ClientGroup(otherKey().Public()), x25519kyber.X25519MLKEM768()}
	theirs, ours := fmt.Sprintf("%x", otherKey().Public().Fingerprint()), fmt.Sprintf("%x", serverKey().Public().Fingerprint())

	_, clientErr, serverErr := handshake(client, []hybrid.Group{mceliece.ServerGroup(serverKey()), x25519kyber.X25519MLKEM768()})
	WantError(t, clientErr, "illegal parameter (the server probably does not have the McEliece key "+theirs)
	WantError(t, serverErr, "wrong key: its fingerprint is "+theirs+", and ours is "+ours)
	if _, clientErr, serverErr := handshake(client, []hybrid.Group{mceliece.ServerGroup(serverKey(), otherKey())}); clientErr != nil || serverErr != nil {
		t.Errorf("with an older key: %v, and %v", clientErr, serverErr)
	}
	if _, _, err := handshake(client, client); !strings.Contains(fmt.Sprint(err), "needs ServerGroup") {
		t.Errorf("without a private key, the server's error is %v", err)
	}
}

// A faultyKEM changes one bit in the middle of each ciphertext.
type faultyKEM struct{ hybrid.KEM }

func (k faultyKEM) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	sharedKey, ciphertext, err = k.KEM.Encapsulate(publicKey)
	return sharedKey, kemtest.Altered(ciphertext, len(ciphertext)/2), err
}

// NTRU+ knows that it has failed, and ML-KEM does not tell. Neither peer may see a difference.
func TestFailedDecapsulationLooksLikeWrongSecret(t *testing.T) {
	ending := func(g hybrid.Group) string {
		faulty := g
		faulty.KEM = faultyKEM{g.KEM}
		_, clientErr, serverErr := handshake([]hybrid.Group{g}, []hybrid.Group{faulty})
		return fmt.Sprintf("client: %v; server: %v", clientErr, serverErr)
	}
	want := ending(x25519kyber.X25519MLKEM768())
	for _, g := range slices.Concat(ntruplus.All(), newhope.All(), smaugt.All()) {
		if got := ending(g); got != want || !strings.Contains(got, "bad record MAC") {
			t.Errorf("%s ends with %q, want %q", g, got, want)
		}
	}
}
