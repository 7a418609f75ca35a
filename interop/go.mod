module github.com/hybridtls/hybridtls/interop

go 1.26.0

require github.com/hybridtls/hybridtls v0.0.0

replace github.com/hybridtls/hybridtls => ../
