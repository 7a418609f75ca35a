package tunnel

import (
	"encoding/binary"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// sendBufferOfPeer returns the use and the size of the buffer with which the peer of a Unix
// socket sends. The kernel tells that only of a socket in our own network namespace.
func sendBufferOfPeer(fd int) (used, size int, err error) {
	const (
		showPeer, peer     = 0x04, 2 // UDIAG_SHOW_PEER and UNIX_DIAG_PEER
		showMemory, memory = 0x20, 5 // UDIAG_SHOW_MEMINFO and UNIX_DIAG_MEMINFO
	)
	var own unix.Stat_t
	if err := unix.Fstat(fd, &own); err != nil {
		return 0, 0, err
	}
	var inode [1]uint32
	if err := describe(uint32(own.Ino), showPeer, peer, inode[:]); err != nil {
		return 0, 0, err
	}
	var info [unix.SK_MEMINFO_SNDBUF + 1]uint32
	err = describe(inode[0], showMemory, memory, info[:])
	return int(info[unix.SK_MEMINFO_WMEM_ALLOC]), int(info[unix.SK_MEMINFO_SNDBUF]), err
}

// describe reads the first words of one attribute of a Unix socket, as sock_diag(7) defines them.
func describe(inode, show uint32, attribute uint16, words []uint32) error {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(kernel)
	const anyCookie, requestSize, replySize = 1<<64 - 1, 24, 16
	request, _ := binary.Append(nil, binary.NativeEndian, struct {
		Header              unix.NlMsghdr
		Family              uint8
		_                   [3]uint8
		States, Inode, Show uint32
		Cookie              uint64
	}{
		Header: unix.NlMsghdr{Len: unix.SizeofNlMsghdr + requestSize, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST},
		Family: unix.AF_UNIX, Inode: inode, Show: show, Cookie: anyCookie,
	})
	if _, err := unix.Write(kernel, request); err != nil {
		return err
	}
	// The reply is ready at once, and the attribute that was asked for comes first in it.
	reply := make([]byte, 256)
	n, err := unix.Read(kernel, reply)
	if err != nil {
		return err
	}
	messages, _ := syscall.ParseNetlinkMessage(reply[:n])
	const at = replySize + unix.SizeofNlAttr
	if len(messages) != 1 || messages[0].Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(messages[0].Data) < at ||
		binary.NativeEndian.Uint16(messages[0].Data[replySize+2:]) != attribute {
		return errors.ErrUnsupported
	}
	_, err = binary.Decode(messages[0].Data[at:], binary.NativeEndian, words)
	return err
}
