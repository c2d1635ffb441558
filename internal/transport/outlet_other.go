//go:build !unix

package transport

const canWriteAtOnce = false

func writeAtOnce(uintptr, []byte) int { return 0 }
