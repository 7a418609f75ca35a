package inventory

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"go/version"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	build "github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/judge"
)

// kernelFolders have no programs, and to read some of their files changes things.
var kernelFolders = []string{"/proc", "/sys", "/dev"}

// Walk yields the Go binaries at or beneath a path. It follows links to files, but beneath that path none to a folder.
func Walk(root string) iter.Seq[Program] {
	return func(yield func(Program) bool) {
		if info, err := os.Stat(root); err == nil && info.IsDir() && !os.IsPathSeparator(root[len(root)-1]) {
			root += string(filepath.Separator) // which may be a link
		}
		filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			var p *Program
			switch {
			case err != nil:
			case entry.IsDir():
				if absolute, _ := filepath.Abs(path); slices.Contains(kernelFolders, absolute) {
					return fs.SkipDir
				}
			default:
				if p, err = readBinary(path); errors.Is(err, fs.ErrNotExist) && path != root { // a link to nothing
					err = nil
				}
			}
			if err != nil {
				p = new(unreadable(path, 0, withoutPath(err)))
			}
			if p != nil && !yield(*p) {
				return fs.SkipAll
			}
			return nil
		})
	}
}

func withoutPath(err error) error {
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.Err
	}
	return err
}

// readBinary returns nil for a file that is known not to be a Go program.
func readBinary(path string) (_ *Program, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer func() {
		if recover() != nil { // package debug/elf and its like are not hardened
			err = errDamaged
		}
	}()
	info, err := buildinfo.Read(file)
	if err != nil {
		return nil, whyUnsure(file, err)
	}
	p := &Program{Path: path, GoVersion: info.GoVersion, OtherTLS: []string{}, godebug: build.Setting(info, "DefaultGODEBUG")}
	p.Engine = build.Setting(info, "hybridtls.engine")
	if p.Rebuilt = p.Engine != ""; p.Rebuilt {
		p.MinimumPolicy = cmp.Or(build.Setting(info, "hybridtls.policy"), judge.PolicyNames[judge.Prefer])
		p.readsRules = build.Setting(info, "hybridtls.rules") != ""
	}
	for _, module := range append(info.Deps, &info.Main) {
		if module.Path == build.Module && !p.Rebuilt {
			p.Engine = cmp.Or(build.Version(info, build.Module), "(devel)")
		}
		if hasOwnTLS(module.Path) || module.Replace != nil && hasOwnTLS(module.Replace.Path) {
			p.OtherTLS = append(p.OtherTLS, module.Path)
		}
	}
	p.addSettings("", false)
	return p, nil
}

// addSettings works out the effect of a process's GODEBUG and HYBRIDTLS=off.
func (p *Program) addSettings(godebug string, off bool) {
	p.godebug += "," + godebug
	fips := build.GODEBUG(p.godebug, "fips140")
	if p.switchedOff = p.Rebuilt && (off || fips != "" && fips != "off"); p.Rebuilt && !p.switchedOff {
		p.HybridByDefault = build.GODEBUG(godebug, "tlsmlkem") != "0" || p.enforced() > judge.Prefer // whatever its go line
		return
	}
	release, _, _ := strings.Cut(strings.TrimPrefix(p.GoVersion, "devel "), " ")
	p.HybridByDefault = version.Compare(version.Lang(release), "go1.24") >= 0 && build.GODEBUG(p.godebug, "tlsmlkem") != "0"
}

var errDamaged = errors.New("it begins as a program does, but is damaged or cut short")

// whyUnsure takes the error of a file whose build information cannot be read, and returns nil if it is not Go's.
func whyUnsure(file *os.File, cause error) error {
	start := make([]byte, 4096)
	if _, err := file.ReadAt(start, 0); err != nil && err != io.EOF {
		return err
	}
	begins := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case !slices.ContainsFunc([]string{"\x7fELF", "MZ\x90\x00", "\xcf\xfa\xed\xfe"}, begins):
		return nil
	case bytes.Contains(start, []byte("UPX!")):
		return errors.New("it is packed with UPX; unpack a copy with upx -d")
	case !strings.Contains(cause.Error(), "not a Go executable"):
		return errDamaged
	}
	if program, err := elf.NewFile(file); err == nil && program.Type != elf.ET_REL && program.Section(".gopclntab") != nil {
		return errors.New("it is Go's, and has no build information")
	}
	return nil
}

// ownTLS has the modules that we know to speak TLS or DTLS without crypto/tls. A fork by any owner keeps the last part of its path.
var ownTLS = []string{
	"utls", "dtls", "qtls", "zcrypto", "oocrypto", "psiphon-tls", "tls-tris", "gmsm", "gotlcp", "bifurcation/mint", "metacubex/tls", "xtls/go", "xtls/reality",
	"spacemonkeygo/openssl", "go-openssl", "go-wolfssl", "go-curl", "git2go", "confluent-kafka-go", "godror/godror",
}

var variantSuffix = regexp.MustCompile(`(-go1-\d+)?(/v\d+)?$`)

func hasOwnTLS(module string) bool {
	module = strings.ToLower(variantSuffix.ReplaceAllString(module, ""))
	return slices.ContainsFunc(ownTLS, func(name string) bool { return strings.HasSuffix(module, "/"+name) })
}
