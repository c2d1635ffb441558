package shm

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	supported   = true
	memoryBytes = unsafe.Sizeof(memory{})
	// Touching memory that a peer has cut off would kill this process.
	seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
)

// send makes the memory and the second bell, and passes them over the first.
func (s *share) send(proof string) error {
	file, err := unix.MemfdCreate("ordo", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	// Unlike a truncation, this fails now if memory is short, and not at the first touch.
	if err := unix.Fallocate(file, 0, 0, int64(memoryBytes)); err != nil {
		return err
	}
	if _, err := unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, seals); err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pair[1])
	if err := s.adopt(file, pair[0]); err != nil {
		return err
	}
	_, _, err = s.toServer.WriteMsgUnix([]byte(proof), unix.UnixRights(file, pair[1]), nil)
	return err
}

// receive takes what send passed, if it comes with the proof.
func (s *share) receive(proof string) error {
	shown, control := make([]byte, len(proof)), make([]byte, unix.CmsgSpace(2*4))
	n, controlBytes, _, _, err := s.toServer.ReadMsgUnix(shown, control)
	if err != nil {
		return err
	}
	var files []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(files) != 2 || subtle.ConstantTimeCompare(shown[:n], []byte(proof)) != 1 {
		for _, file := range files {
			unix.Close(file)
		}
		return errStranger
	}
	defer unix.Close(files[0])
	return s.adopt(files[0], files[1])
}

// adopt maps a file, and takes over a socket as the second bell.
func (s *share) adopt(file, bell int) error {
	held := os.NewFile(uintptr(bell), "bell")
	defer held.Close()
	socket, err := net.FileConn(held)
	if err != nil {
		return err
	}
	var isUnix bool
	if s.toClient, isUnix = socket.(*net.UnixConn); !isUnix {
		return cmp.Or(socket.Close(), errors.ErrUnsupported)
	}
	var stat unix.Stat_t
	if has, err := unix.FcntlInt(uintptr(file), unix.F_GET_SEALS, 0); err != nil || has&seals != seals || unix.Fstat(file, &stat) != nil || stat.Size != int64(memoryBytes) {
		return errors.ErrUnsupported
	}
	// Populating it spares the first lap a page fault every few messages.
	address, err := unix.MmapPtr(file, 0, nil, memoryBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err == nil {
		s.memory = (*memory)(address)
	}
	return err
}

func (m *memory) unmap() { _ = unix.MunmapPtr(unsafe.Pointer(m), memoryBytes) } // it fails only on a wrong address

// Bells never block, so their system calls are raw: an ordinary one would wake Go's monitor thread.

var chime byte

// ringBell may fail: a socket that is full has bells enough, and one that is closed has no sleeper.
func ringBell(fd uintptr) {
	_, _, _ = unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&chime)), 1)
}

// hearBells empties a socket, unless it has too many, and says whether more may come.
func hearBells(fd uintptr) (bells int, open bool) {
	var heard [mostBells + 1]byte
	for bells <= mostBells {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&heard)), uintptr(len(heard)))
		if errno != 0 || n == 0 {
			return bells, errno == unix.EAGAIN
		}
		bells += int(n)
	}
	return bells, true
}
