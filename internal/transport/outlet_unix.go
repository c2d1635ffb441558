//go:build unix

package transport

import "syscall"

const canWriteAtOnce = true

// writeAtOnce returns how much the socket took without waiting.
func writeAtOnce(fd uintptr, data []byte) int {
	n, _ := syscall.Write(int(fd), data)
	return max(n, 0)
}
