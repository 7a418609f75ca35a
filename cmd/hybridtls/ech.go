package main

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/tls"
	"encoding/base64"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/ech"
)

func newECHCommand() *cobra.Command {
	return commandGroup("ech", "Make keys for Encrypted Client Hello", newECHNewCommand(), newECHShowCommand())
}

type namedKEM struct {
	name string
	hpke.KEM
}

func newECHNewCommand() *cobra.Command {
	var kemName, keyOut, configOut string
	var force bool
	cmd := &cobra.Command{
		Use:   "new PUBLIC-NAME",
		Short: "Make a key for serve --ech-key, and a config for connect --ech-config",
		Long: `Make a key for Encrypted Client Hello, and the config that clients need for it.

Clients show PUBLIC-NAME in the place of the name that they want. The server needs a
certificate for it too, with which to tell a client that its config is out of date.`,
		Example: `  hybridtls ech new public.example
  hybridtls ech new public.example --kem x25519    # in the form of OpenSSL's own files`,
		Args: arguments("PUBLIC-NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			choices := []namedKEM{{"xwing", hpke.MLKEM768X25519()}, {"x25519", hpke.DHKEM(ecdh.X25519())}}
			if cmd.Flags().Changed("kem") {
				kem, err := lookupName("--kem", kemName, choices, func(k namedKEM) string { return k.name })
				if choices = []namedKEM{kem}; err != nil {
					return err
				}
			}
			var keys []tls.EncryptedClientHelloKey
			var secret []byte
			for _, kem := range choices {
				key, err := ech.GenerateKey(args[0], kem.KEM)
				if err != nil {
					return usageError{err}
				}
				encoded, err := ech.EncodeKey(key)
				if err != nil {
					return err
				}
				keys, secret = append(keys, key), append(secret, encoded...)
			}
			list, err := ech.ConfigList(keys...)
			if err != nil {
				return err
			}
			return writeResult(cmd, force,
				outfile.Public(configOut, "config, for clients", ech.EncodeConfigList(list)),
				outfile.Private(keyOut, "private key, for the server", secret))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kemName, "kem", "", "make a key for only this `KEM`: xwing, which is post-quantum, or x25519, which browsers have (default both)")
	flags.StringVar(&keyOut, "key-out", "ech.key", "`FILE` for the key")
	flags.StringVar(&configOut, "out", "ech.pem", "`FILE` for the config")
	addForceFlag(cmd, &force)
	return cmd
}

func newECHShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show FILE",
		Short:   "Print a config in base64, as the ech value of an HTTPS record",
		Example: "  hybridtls ech show ech.pem",
		Args:    arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			list, err := ech.LoadConfigList(args[0])
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), base64.StdEncoding.EncodeToString(list))
			}
			return err
		},
	}
}
