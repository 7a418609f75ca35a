module github.com/hybridtls/hybridtls/internal/asm/_arm

go 1.26.0
