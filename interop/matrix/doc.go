// Package matrix tests that a peer gets one verdict, by whatever path it comes.
//
// Each seed makes a hierarchy with some faults. OpenSSL says whether its leaf may come in, and
// every stack, build and command must agree. To try more seeds, or one again:
//
//	go test -C interop ./matrix -timeout 1h -seeds 1000
//	go test -C interop ./matrix -run 'TestMatrix/^17$' -v
package matrix
