// Package interop tests hybridtls against other people's implementations.
//
// Each peer is found through a variable or on PATH. A test whose peer is
// missing is skipped, unless HYBRIDTLS_REQUIRE_PEERS is set, as it is in CI.
// README.md lists the peers and their variables.
package interop
