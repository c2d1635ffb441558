//go:build !linux

package host

import (
	"context"
	"errors"
	"os"
)

// OpenDirect always fails.
func OpenDirect(string) (*os.File, error) {
	return nil, errors.New("direct writes use O_DIRECT; run this row on Linux")
}

// HugeBuffer returns ordinary memory.
func HugeBuffer(size int) (buffer []byte, free func(), _ error) {
	return make([]byte, size), func() {}, nil
}

// AwaitIdleDisk does not wait.
func AwaitIdleDisk(context.Context, string) error { return nil }
