module github.com/hybridtls/hybridtls/internal/asm/_arm64

go 1.26.0
