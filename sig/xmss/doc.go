// Package xmss is XMSS and XMSS^MT (RFC 8391) for X.509 (RFC 9802). They rest on a
// hash function alone. Their keys are for CAs only, and never sign a handshake.
//
// A private key can make a fixed number of signatures, each with another leaf of
// its tree, and a leaf that is used twice allows forgery. So each key is a
// [sig.StatefulKey], which records that a leaf is spent before it signs with it.
// Package pki keeps that record in a file. Never copy it, or restore it from a backup.
//
// A new key has its state in memory until pki.Set.EncodeStatefulKey returns both files. The state
// keeps enough of the tree that a signature computes one more leaf on average. The sets with 192-bit
// and 512-bit hashes are refused. In a name, HASH is sha2, shake (SHAKE128) or shake256 (SP 800-208).
//
//	Set                  Bytes in a signature  Leaves to compute for a new key
//	xmss_HASH_10_256                    2,500  1,024
//	xmss_HASH_16_256                    2,692  65,536
//	xmss_HASH_20_256                    2,820  2²⁰
//	xmssmt_HASH_20_2_256                4,963  2,048
//	xmssmt_HASH_20_4_256                9,251  128
//	xmssmt_HASH_40_2_256                5,605  2²¹
//	xmssmt_HASH_40_4_256                9,893  4,096
//	xmssmt_HASH_40_8_256               18,469  256
//	xmssmt_HASH_60_3_256                8,392  3·2²⁰
//	xmssmt_HASH_60_6_256               14,824  6,144
//	xmssmt_HASH_60_12_256              27,688  384
//
// To run the known answers of taller trees too:
//
//	go test ./sig/xmss -leaves 65536
package xmss
