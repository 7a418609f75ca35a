package report_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A client's old CurvePreferences keep its connection classical. The report says
// so, and the counters add it up.
func Example() {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{ca.Server}})
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			io.Copy(io.Discard, conn)
		}
	}()

	var counters report.Counters
	config := &tls.Config{RootCAs: ca.Roots, CurvePreferences: []tls.CurveID{tls.X25519}}
	conn, err := tlsext.Dial("tcp", listener.Addr().String(), config, tlsext.WithObserver(counters.Observe))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	r := conn.Report()
	fmt.Println(r.Group, "is post-quantum:", r.PostQuantumKeyExchange)
	fmt.Println(r.WhyClassical.Explain())
	fmt.Println(counters.Totals().WhyClassical)
	// Output:
	// x25519 is post-quantum: false
	// our own list of groups or CurvePreferences has no post-quantum group
	// map[config_no_hybrid:1]
}
