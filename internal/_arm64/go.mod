module github.com/hybridtls/hybridtls/internal/_arm64

go 1.26.0
