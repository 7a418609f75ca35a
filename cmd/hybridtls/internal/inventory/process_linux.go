package inventory

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/rules"
)

// Processes yields the running Go programs, but for this one.
func Processes() iter.Seq[Program] {
	return func(yield func(Program) bool) {
		entries, err := os.ReadDir("/proc")
		if _, statErr := os.Stat("/proc/self/exe"); err != nil || statErr != nil {
			yield(unreadable("/proc", 0, errors.New("it does not show the processes")))
			return
		}
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
				if p := readProcess(pid); p != nil && !yield(*p) {
					return
				}
			}
		}
	}
}

// readProcess returns nil for one that is not Go's, or has ended.
func readProcess(pid int) *Program {
	dir := fmt.Sprint("/proc/", pid)
	path, err := os.Readlink(dir + "/exe")
	var p *Program
	if err == nil {
		p, err = readBinary(dir + "/exe")
	}
	if p != nil {
		p.Path, p.PID = path, pid
		err = p.addVariables(dir)
	}
	switch {
	case err == nil:
		return p
	case runsNothing(dir):
		return nil
	case p == nil:
		return new(unreadable(cmp.Or(path, dir), pid, withoutPath(err)))
	}
	p.Policy, p.CannotTell = "", withoutPath(err).Error()
	return p
}

// runsNothing is true of a thread of the kernel's, and of a process that has ended. Neither has memory of its own.
func runsNothing(dir string) bool {
	sizes, err := os.ReadFile(dir + "/statm")
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || strings.HasPrefix(string(sizes), "0 ")
}

// maxEnviron is over Linux's own limit.
const maxEnviron = 8 << 20

// addVariables puts no part of any value into the program or an error.
func (p *Program) addVariables(dir string) error {
	file, err := os.Open(dir + "/environ")
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxEnviron))
	if err != nil {
		return err
	}
	variables := make(map[string]string)
	for _, entry := range slices.Backward(strings.Split(string(data), "\x00")) { // the first of two counts
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(variables[name])) }
	if p.Rebuilt {
		if secure, err := isSecureMode(dir); err != nil {
			return err
		} else if secure { // in which the engine reads none of its own
			variables = map[string]string{"GODEBUG": variables["GODEBUG"]}
		}
		policy := max(p.enforced(), judge.Policy(max(0, slices.Index(judge.PolicyNames, word("HYBRIDTLS_POLICY")))))
		if name := variables["HYBRIDTLS_CONFIG"]; name != "" && p.readsRules {
			least, err := leastOfRules(dir, name)
			if err != nil {
				return fmt.Errorf("its file of rules %w", err)
			}
			policy = max(policy, least)
		}
		p.Policy = judge.PolicyNames[policy]
	}
	if p.addSettings(variables["GODEBUG"], word("HYBRIDTLS") == "off"); p.switchedOff {
		p.Policy = judge.PolicyNames[judge.Prefer]
	}
	return nil
}

// isSecureMode reports whether a process has gained rights from setuid, setgid or its file's capabilities.
func isSecureMode(dir string) (bool, error) {
	vector, err := os.ReadFile(dir + "/auxv")
	if err != nil {
		return false, err
	}
	program, err := elf.Open(dir + "/exe")
	if err != nil {
		return false, errDamaged
	}
	defer program.Close()
	size, word := 8, program.ByteOrder.Uint64
	if program.Class == elf.ELFCLASS32 {
		size, word = 4, func(b []byte) uint64 { return uint64(program.ByteOrder.Uint32(b)) }
	}
	const atSecure = 23
	for ; len(vector) >= 2*size; vector = vector[2*size:] {
		if word(vector) == atSecure {
			return word(vector[size:]) != 0, nil
		}
	}
	return false, errors.New("it does not show whether it has gained rights")
}

// leastOfRules returns the weakest policy that a process's rules give any peer.
func leastOfRules(dir, name string) (judge.Policy, error) {
	if !filepath.IsAbs(name) {
		root, _ := os.Readlink(dir + "/root")
		cwd, _ := os.Readlink(dir + "/cwd")
		name = filepath.Join("/", strings.TrimPrefix(cwd, root), name)
	}
	data, err := readUnderRoot(dir, name, rules.MaxSize+1)
	if err != nil {
		return 0, fmt.Errorf("cannot be read: %v", withoutPath(err))
	}
	// A process keeps its earlier rules if it cannot take these.
	f, err := rules.Parse(name, data)
	if err != nil {
		return 0, errors.New("is not valid, so earlier ones may be in force")
	}
	for _, files := range f.Files {
		for _, name := range slices.Concat(files.Roots, files.CRLs, []string{files.Cert, files.Key}) {
			if _, err := readUnderRoot(dir, name, 0); name != "" && err != nil {
				return 0, errors.New("names a file that cannot be read, so earlier ones may be in force")
			}
		}
	}
	return f.Rules.Least(time.Now()), nil
}

// readUnderRoot resolves a path as the process would, except that no link of /proc's may lead out. It opens only a regular file.
func readUnderRoot(dir, name string, limit int64) ([]byte, error) {
	root, err := unix.Open(dir+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	place, err := unix.Openat2(root, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return nil, err
	}
	defer unix.Close(place)
	same := fmt.Sprint("/proc/self/fd/", place)
	if info, err := os.Stat(same); err != nil || !info.Mode().IsRegular() || info.Size() == 0 { // as the kernel's own files claim to be
		return nil, errors.New("it is empty, or not a regular file")
	}
	file, err := os.Open(same)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
