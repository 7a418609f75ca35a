module github.com/hybridtls/hybridtls/interop

go 1.26.0

require (
	github.com/hybridtls/hybridtls v0.0.0
	github.com/quic-go/quic-go v0.66.0
)

require (
	github.com/andybalholm/brotli v1.0.6 // indirect
	github.com/klauspost/compress v1.17.4 // indirect
	github.com/quic-go/qpack v0.6.0 // indirect
	golang.org/x/net v0.63.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/cloudflare/circl v1.6.5
	github.com/refraction-networking/utls v1.8.2
	golang.org/x/crypto v0.60.0
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/hybridtls/hybridtls => ../
