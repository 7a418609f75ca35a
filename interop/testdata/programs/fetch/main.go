// Fetch gets each URL with one client of net/http, and prints the answers. It stops at the first failure.
//
//	fetch URL...
//
// It reads roots.pem, client.pem and client.key from the current directory.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile("roots.pem")))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{
		RootCAs:      roots,
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair("client.pem", "client.key"))},
	}}}
	for _, url := range os.Args[1:] {
		must(io.Copy(os.Stdout, must(client.Get(url)).Body))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
