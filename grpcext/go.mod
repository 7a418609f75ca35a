module github.com/hybridtls/hybridtls/grpcext

go 1.26.0

require (
	github.com/hybridtls/hybridtls v0.0.0-20261231175436-c2bb14db15e9
	google.golang.org/grpc v1.85.0
)

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/cloudflare/circl v1.6.5 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/pelletier/go-toml/v2 v2.4.3 // indirect
	github.com/rogpeppe/go-internal v1.16.0 // indirect
	golang.org/x/crypto v0.62.0 // indirect
	golang.org/x/net v0.65.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

// This holds only in a checkout. Users get the commit that is required above, or a later
// one, so it must be published, and must have all that this module and its tests import.
replace github.com/hybridtls/hybridtls => ../
