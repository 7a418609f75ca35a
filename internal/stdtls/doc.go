// Package stdtls has no code. The packages beneath it are all that imitates, guards or patches crypto/tls.
//
// Our engine speaks in crypto/tls's public types, which were not made for another engine:
//
//   - Four methods read private fields, which package tlsfield sets. Values borrowed from a
//     dummy handshake would need no unsafe, but would give neither an exporter nor the context
//     of a certificate request.
//   - A ConnectionState has no room for a report. Its exporter goes wherever the state is
//     copied, so ours hands back the report when it is asked for one reserved label.
//   - The fields of a SessionState are private. Our session is an entry in the Extra of a
//     carrier whose version is 0, which crypto/tls cannot resume. The chains of crypto/tls's
//     own sessions are read from SessionState.Bytes.
//   - Automatic ticket keys live in the caller's config, where crypto/tls keeps them. If that
//     has its own Rand they live beside it, in a weak map that also remembers retries.
//   - What crypto/tls can do depends on its release and on GODEBUG, so package handover
//     reads that from a hello that crypto/tls writes.
package stdtls
