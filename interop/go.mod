module github.com/hybridtls/hybridtls/interop

go 1.26.0

require github.com/hybridtls/hybridtls v0.0.0

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/cloudflare/circl v1.6.5 // indirect
	golang.org/x/crypto v0.60.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/hybridtls/hybridtls => ../
