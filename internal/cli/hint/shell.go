package hint

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Program returns what to type to start this program again.
func Program(program string) string {
	// `go run` keeps its binary in the build cache, or in a folder that it removes.
	if _, err := os.Stat("cmd/ordo/main.go"); err == nil && strings.Contains(filepath.ToSlash(program), "/go-build") {
		return "go run ./cmd/ordo"
	}
	if onPath, err := exec.LookPath(filepath.Base(program)); err == nil && onPath == program {
		return filepath.Base(program)
	}
	return Quote(program)
}

// Quote returns text as one word of a shell's command.
func Quote(text string) string {
	if strings.ContainsAny(text, " '\"$&()<>[]*?;|#`") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}
