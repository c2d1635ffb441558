//go:build unix

package screen

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func enableEscapes(*os.File) bool { return true }

func brokenPipe(err error) bool { return errors.Is(err, unix.EPIPE) }

func readerGone(pipe *os.File) bool {
	polled := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLOUT}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
