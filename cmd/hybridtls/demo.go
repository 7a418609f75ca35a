package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

var demoRows = []struct{ transport, group, certificate string }{
	{"tcp", "x25519", "ecdsa_secp256r1_sha256"},
	{"tcp", "X25519MLKEM768", "ecdsa_secp256r1_sha256"},
	{"tcp", "X25519MLKEM768", "falcon512"},
	{"tcp", "X25519MLKEM768", "mldsa44"},
	{"tcp", "X25519Kyber768Draft00", "falcon512"},
	{"tcp", "MLKEM1024X448", "falcon1024"},
	{"tcp", "x448_sikep434", "falcon512"},
	{"tcp", "x448_sikep434_compressed", "falcon512"},
	{"quic", "X25519MLKEM768", "ecdsa_secp256r1_sha256"},
	{"quic", "X25519MLKEM768", "falcon512"},
	{"quic", "X25519Kyber768Draft00", "falcon512"},
	{"quic", "x448_sikep434_compressed", "falcon512"},
}

const demoRounds = 5

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Run live handshakes on loopback, and compare them",
		Example: "  hybridtls demo\n  go tool hybridgo run ./cmd/hybridtls demo    # with Falcon over QUIC",
		Args:    arguments(),
		RunE:    runDemo,
	}
}

func runDemo(cmd *cobra.Command, _ []string) error {
	rows := [][]string{{"TRANSPORT", "GROUP", "CERTIFICATE", "PQ KEY EXCHANGE", "PQ AUTHENTICATION", "SENT", "RECEIVED", "TIME"}}
	var groups []hybrid.Group
	skipped := 0
	for _, row := range demoRows {
		group, groupErr := lookupGroup(row.group)
		scheme, schemeErr := lookupScheme(row.certificate)
		h, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme})
		if err = errors.Join(groupErr, schemeErr, err); err != nil {
			return err
		}
		groups = append(groups, group)
		r, err := medianHandshake(cmd.Context(), row.transport == "quic", h, tlsext.WithGroups(group))
		if errors.Is(err, quicext.ErrNotHooked) {
			skipped++
			continue
		}
		if err != nil {
			return fmt.Errorf("%s with %s over %s: %w", row.group, row.certificate, row.transport, err)
		}
		kex := yesNo(r.PostQuantumKeyExchange)
		if group.Class == hybrid.Broken {
			kex += " (broken)"
		}
		rows = append(rows, []string{
			r.Transport, r.Group, r.Signature, kex, yesNo(r.PostQuantumAuthentication),
			strconv.FormatInt(r.BytesSent, 10), strconv.FormatInt(r.BytesReceived, 10), fmt.Sprintf("%.1f ms", r.DurationMS),
		})
	}
	if err := printTable(cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	stderr := cmd.ErrOrStderr()
	fmt.Fprintf(stderr, "\nThe client's bytes, and the median time of %d verified handshakes on loopback.\n", demoRounds)
	warnIfBroken(stderr, groups)
	if skipped > 0 {
		fmt.Fprintf(stderr, "%d more QUIC rows, Falcon among them, need the build hook: go tool hybridgo run ./cmd/hybridtls demo\n", skipped)
	}
	return nil
}

// medianHandshake starts a server, and returns the client's report of middling duration.
func medianHandshake(ctx context.Context, overQUIC bool, h *pki.Hierarchy, option tlsext.Option) (tlsext.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	protocols := []string{"demo"}
	addr, err := startDemoServer(ctx, overQUIC, &tls.Config{Certificates: []tls.Certificate{h.Server}, NextProtos: protocols}, option)
	if err != nil {
		return tlsext.Report{}, err
	}
	server := tunnel.Dialer{Addr: addr, QUIC: overQUIC, Timeout: time.Minute}
	config := &tls.Config{RootCAs: h.Roots, NextProtos: protocols}
	var reports []tlsext.Report
	for range demoRounds {
		link, err := server.Dial(ctx, config, option)
		if err != nil {
			return tlsext.Report{}, err
		}
		link.Close()
		reports = append(reports, link.Report)
	}
	slices.SortFunc(reports, func(a, b tlsext.Report) int { return cmp.Compare(a.DurationMS, b.DurationMS) })
	return reports[demoRounds/2], nil
}

// startDemoServer completes handshakes on loopback until ctx ends.
func startDemoServer(ctx context.Context, overQUIC bool, config *tls.Config, option tlsext.Option) (addr string, err error) {
	const anyPort = "127.0.0.1:0"
	if overQUIC {
		if config, err = quicext.ServerConfig(config, option); err != nil {
			return "", err
		}
		listener, err := quic.ListenAddr(anyPort, config, nil) // whose queue holds all of the rounds
		if err != nil {
			return "", err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		return listener.Addr().String(), nil
	}
	listener, err := tlsext.Listen("tcp", anyPort, config, option)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for range demoRounds {
			if conn, err := listener.Accept(); err == nil {
				conn.Read(make([]byte, 1))
				conn.Close()
			}
		}
	}()
	return listener.Addr().String(), nil
}
