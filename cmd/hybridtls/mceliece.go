package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/mceliece"
)

func newMcElieceCommand() *cobra.Command {
	return commandGroup("mceliece", "Make keys for the research group "+mceliece.GroupName,
		newMcElieceNewCommand(), newMcElieceShowCommand())
}

func newMcElieceNewCommand() *cobra.Command {
	var setName, keyOut, publicOut string
	var force bool
	cmd := &cobra.Command{
		Use:   "new",
		Short: "Make a key for serve --mceliece-key, and its public key for connect --mceliece-key",
		Long: `Make a Classic McEliece key. Its public key fits no hello, so clients need the file beforehand.

This is for research. Classic McEliece has been weakened, and no other software has the group.
The key gives no forward secrecy, and each hello shows which key it is for.`,
		Example: `  hybridtls mceliece new
  hybridtls serve --listen localhost:8443 --mceliece-key mceliece.key &
  hybridtls connect localhost:8443 --insecure --mceliece-key mceliece.pem --json`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			sets := []mceliece.Scheme{mceliece.McEliece348864(), mceliece.McEliece348864f()}
			set, err := lookupName("--set", setName, sets, mceliece.Scheme.String)
			if err != nil {
				return err
			}
			key := set.GenerateKey()
			return writeResult(cmd, force,
				outfile.Public(publicOut, "public key, for clients", key.Public().PEM()),
				outfile.Private(keyOut, "private key, for the server", key.PEM()))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&setName, "set", "mceliece348864f", "`NAME` of the parameter set: mceliece348864f, or mceliece348864, whose keys take longer to make")
	flags.StringVar(&keyOut, "key-out", "mceliece.key", "`FILE` for the private key")
	flags.StringVar(&publicOut, "out", "mceliece.pem", "`FILE` for the public key")
	addForceFlag(cmd, &force)
	return cmd
}

func newMcElieceShowCommand() *cobra.Command {
	var asPEM bool
	cmd := &cobra.Command{
		Use:     "show FILE",
		Short:   "Print the fingerprint of a private or a public key",
		Example: "  hybridtls mceliece show mceliece.pem\n  hybridtls mceliece show mceliece.key --pem >mceliece.pem",
		Args:    arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := mceliece.LoadPublicKey(args[0])
			if err != nil {
				return err
			}
			text := fmt.Appendf(nil, "%x\n", key.Fingerprint())
			if asPEM {
				text = key.PEM()
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	cmd.Flags().BoolVar(&asPEM, "pem", false, "print the public key instead")
	return cmd
}

// mcElieceFlag is --mceliece-key, which names private keys for a server and a public key for a client.
type mcElieceFlag struct {
	files    []string
	isServer bool
}

func (f *mcElieceFlag) addForServer(cmd *cobra.Command) {
	f.isServer = true
	cmd.Flags().StringArrayVar(&f.files, "mceliece-key", nil, "serve "+mceliece.GroupName+" with the private key in `FILE`; repeat it for older keys")
}

func (f *mcElieceFlag) addForClient(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.files, "mceliece-key", nil, "use "+mceliece.GroupName+" with the server's public key in `FILE`")
}

func indexOfMcEliece(groups []hybrid.Group) int {
	return slices.IndexFunc(groups, func(g hybrid.Group) bool { return g.Name == mceliece.GroupName })
}

// apply gives the keys to the group among those of --groups. Without that flag, it is the only group.
func (f *mcElieceFlag) apply(groups []hybrid.Group) ([]hybrid.Group, error) {
	i := indexOfMcEliece(groups)
	switch {
	case f.files == nil && i < 0:
		return groups, nil
	case f.files == nil:
		return nil, usageErrorf("%s needs --mceliece-key, from \"hybridtls mceliece new\"", mceliece.GroupName)
	case slices.Contains(f.files, ""):
		return nil, usageErrorf("--mceliece-key needs a FILE")
	case len(f.files) > 1 && !f.isServer:
		return nil, usageErrorf("a client takes one --mceliece-key")
	case groups == nil:
		groups, i = make([]hybrid.Group, 1), 0
	case i < 0:
		return nil, usageErrorf("--mceliece-key is for %s, which --groups leaves out", mceliece.GroupName)
	}
	var err error
	groups[i], err = f.load()
	return groups, err
}

func (f *mcElieceFlag) load() (hybrid.Group, error) {
	if !f.isServer {
		key, err := mceliece.LoadPublicKey(f.files[0])
		if err != nil {
			return hybrid.Group{}, err
		}
		return mceliece.ClientGroup(key), nil
	}
	var keys []*mceliece.PrivateKey
	for _, file := range f.files {
		key, err := mceliece.LoadPrivateKey(file)
		if err != nil {
			return hybrid.Group{}, err
		}
		keys = append(keys, key)
	}
	return mceliece.ServerGroup(keys[0], keys[1:]...), nil
}

// supplyMcEliece gives the benchmark's group the key of a real server, or a temporary key.
func (f *benchFlags) supplyMcEliece() (err error) {
	groups := f.plan.Groups
	if f.remote.Addr != "" {
		f.plan.Groups, err = f.mcEliece.apply(groups)
	} else if i := indexOfMcEliece(groups); i >= 0 {
		groups[i] = mceliece.ServerGroup(mceliece.McEliece348864f().GenerateKey())
	}
	return err
}
