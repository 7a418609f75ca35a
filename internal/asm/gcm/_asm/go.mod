module github.com/hybridtls/hybridtls/internal/asm/gcm/_asm

go 1.26.0

require github.com/mmcloughlin/avo v0.6.0

require (
	golang.org/x/mod v0.41.0 // indirect
	golang.org/x/sync v0.23.0 // indirect
	golang.org/x/tools v0.51.0 // indirect
)

require github.com/hybridtls/hybridtls/internal/asm/_avo v0.0.0

replace github.com/hybridtls/hybridtls/internal/asm/_avo => ../../_avo
