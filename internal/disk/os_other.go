//go:build !linux

package disk

func (osFile) Forget(_, _ int64) {}
