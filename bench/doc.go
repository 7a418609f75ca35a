// Package bench measures what a key exchange and a certificate chain cost a
// client: bytes, round trips, latency and CPU time, over TCP and QUIC.
//
//	results, err := bench.Run(ctx, bench.Plan{
//		Groups:   []hybrid.Group{x25519kyber.X25519MLKEM768()},
//		Networks: []bench.Network{{RTT: 100 * time.Millisecond, Loss: 0.01}},
//	})
//
// The handshakes are real. They cross an emulated link inside the process, with
// gVisor's TCP or quic-go at each end, so nothing needs root. Package render
// turns results into tables, CSV and HTML.
//
// # Method
//
// Each handshake runs in real time, on a new link with new transports. The client verifies the
// chain, sends one byte, and waits for its echo. A handshake fails if it ends with another group,
// if it does not resume when it should, or after 10 s, 20 round trips and the time for 64 KiB.
//
// Each direction of a link has its own drop-tail queue, and loses each packet independently. A
// delay is half the RTT, plus or minus a uniform amount up to the jitter, and no packet overtakes.
//
// TCP is gVisor's netstack on IPv4: CUBIC, SACK, RACK-TLP, timestamps, a first window of 10
// segments, a first RTO of 1 s and a least one of 200 ms, and no delayed ACKs or Fast Open. Linux
// fits 28 more bytes into a segment. QUIC is quic-go: Reno, a first window of 32 packets, pacing, a
// first RTT of 100 ms, datagrams of 1280 bytes, and no token, Retry or 0-RTT. It needs an MTU of 1228.
// It sends the whole of the datagram that crosses its limit, so a chain can be a little over for nothing.
//
//   - Bytes and packets are counted on the link, with retransmissions. On TCP that is each segment
//     that starts before its sender's handshake ends. On QUIC it is each datagram that starts with a
//     long header, with its padding. Tickets are issued only in the mode resumed.
//   - Round trips, headroom and messages come from a lossless link of 100 ms with the row's MTU. To
//     count without a clock, it numbers each packet one above the highest that its sender has received.
//   - Percentiles are by nearest rank, and a failure takes the whole timeout. Their intervals come
//     from the binomial distribution of ranks, and have an upper end only with 6 handshakes for
//     the median, 72 for the 95th percentile and 368 for the 99th.
//   - Key generation is part of the latency on TCP, where it follows the SYN, but not on QUIC.
//   - CPU time is the median over handshakes in memory, with warm caches and no packets. On systems
//     other than Linux and macOS it is elapsed time.
//   - A bulk rate is that of a suite's AEAD alone, on one core and on records of 16 KiB in the cache.
//
// Up to 128 links run at once, with their starts spaced so that together they use a quarter of the
// cores, and at most one. If a packet is late by over 0.25 ms plus 2% of its handshake's time, that
// handshake runs again with fewer beside it, up to four times. A program that slows a
// computation without delaying a packet goes unnoticed.
//
// A real server gets one handshake at a time through the kernel, and then "HEAD /".
package bench
