package main

import (
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
)

func newCertAnchorCommand() *cobra.Command {
	var id, out string
	var groups []string
	var onlyIfAsked, force bool
	cmd := &cobra.Command{
		Use:   "anchor CHAIN",
		Short: "Mark a chain with the trust anchor ID of its root",
		Long: `Write a chain with its certificate properties in front. A peer that names the ID, or one of
the groups, then gets this chain. An ID begins with the Private Enterprise Number of whoever
runs the CA, and 32473 is the one for examples.`,
		Example: "  hybridtls cert anchor server.pem --id 32473.1 --only-if-asked --out marked.pem",
		Args:    arguments("CHAIN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			properties, err := anchor.New(id, groups, onlyIfAsked)
			if err != nil {
				return usageError{err}
			}
			chain, _, err := new(passwordFile).readChain(args[0])
			if err != nil {
				return err
			}
			content := properties.PEM()
			for i, cert := range chain {
				if i == 0 || !format.SelfIssued(cert) {
					content = append(content, pki.EncodeCertificates(cert.Raw)...)
				}
			}
			return writeResult(cmd, force, outfile.Public(out, "chain, with its properties", content))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&id, "id", "", "trust anchor `ID` of the chain's root")
	flags.StringArrayVar(&groups, "group", nil, "`PATTERN` of groups that have that root, such as 32473.2.{3-}; may be repeated")
	flags.BoolVar(&onlyIfAsked, "only-if-asked", false, "keep the chain from every peer that names none of those")
	flags.StringVar(&out, "out", "", "`FILE` for the result (default stdout)")
	addForceFlag(cmd, &force)
	cmd.MarkFlagRequired("id")
	return cmd
}
