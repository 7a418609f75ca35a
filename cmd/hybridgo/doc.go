// Hybridgo stands in for the go command, so that a program can use the hybridtls
// engine where its source says crypto/tls.
//
// With -all, every tls.Conn and tls.QUICConn of the program runs on the engine, and
// crypto/x509 has our algorithms. Without it, only the QUIC connections whose config
// comes from quicext do. "hybridgo help" lists the flags and the verbs.
//
// Hybridgo is the go command's -toolexec, and adds some lines to the standard library while that is
// compiled. Nothing is removed, and no field moves. The additions do nothing until the engine turns
// them on, and -all changes only how the program is linked.
//
//   - In crypto/tls, a Conn and a QUICConn get a slot for the engine, and one line at the start of
//     each method passes the call on. The build fails if either has gained a method.
//   - In crypto/x509, some functions ask the engine about an algorithm that the release lacks, or a
//     revocation list among the roots.
//   - The runtime lets the log and the metrics finish as the program exits.
//   - A test records the engine's variables among its inputs, for the go command's cache.
//   - Each package that could reach crypto/x509 imports an empty package. The linker gets another in its
//     place, which imports the engine. So that has read the environment before any of them is initialised.
//
// The engine is built outside the program's module graph, from the source that hybridgo itself was
// built from, which it downloads if that has gone. Its dependencies are linked under private names,
// so the program keeps its own versions. A vendored tool builds it from the same vendor directory.
// A program that imports tlsext or quicext brings its own engine, which must fit the patch.
package main
