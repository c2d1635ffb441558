//go:build !linux

package disk

import "os"

func (*osFile) Forget(_, _ int64) {}

type bulkWriter struct{}

func (*bulkWriter) writeAt(file *os.File, p []byte, offset int64) (int, error) {
	return file.WriteAt(p, offset)
}

func (*bulkWriter) close() error { return nil }

func (*bulkWriter) writeThrough(*os.File, []byte, int64) (done bool, _ error) { return false, nil }

func useHugePages([]byte) {}
