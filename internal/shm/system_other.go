//go:build !linux

package shm

import "errors"

// No request or offer is made here, so none of the rest is reached.
const supported = false

func (*share) send(string) error    { return errors.ErrUnsupported }
func (*share) receive(string) error { return errors.ErrUnsupported }
func (*memory) unmap()              {}
func ringBell(uintptr)              {}
func hearBells(uintptr) (int, bool) { return 0, false }
