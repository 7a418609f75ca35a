// Natsecho answers requests at one NATS server, sends one through another, and prints the answer.
//
//	natsecho ADDRESS ADDRESS
//
// It reads roots.pem, client.pem and client.key from the current directory.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
)

const patience = 30 * time.Second

func main() {
	responder, requester := connect(os.Args[1]), connect(os.Args[2])
	defer responder.Close()
	defer requester.Close()
	_, err := responder.Subscribe("echo", func(m *nats.Msg) { m.Respond(append([]byte("echo of "), m.Data...)) })
	if err != nil {
		log.Fatal(err)
	}
	// The subscription takes a moment to reach the other server.
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		answer, err := requester.Request("echo", []byte("hello"), patience)
		if err == nil {
			fmt.Println(string(answer.Data))
			return
		}
		if !errors.Is(err, nats.ErrNoResponders) || time.Since(start) > patience {
			log.Fatal(err)
		}
	}
}

func connect(addr string) *nats.Conn {
	conn, err := nats.Connect("tls://"+addr, nats.RootCAs("roots.pem"), nats.ClientCert("client.pem", "client.key"),
		nats.Timeout(patience), nats.NoReconnect())
	if err != nil {
		log.Fatal(err)
	}
	return conn
}
