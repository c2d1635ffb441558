// Package version says which Ordo this is.
package version

import (
	"runtime/debug"
	"strings"
)

const module = "github.com/ordo-bus/ordo"

// release is set by the linker, for packaging/release and the Dockerfile.
var release string

// String returns a release's number, such as "1.0.0". For any other build it is the pseudo-version
// that the Go tools made from the commit, or "devel" if they made none.
func String() string {
	if release != "" {
		return release
	}
	info, _ := debug.ReadBuildInfo()
	return of(info)
}

func of(info *debug.BuildInfo) string {
	if info == nil {
		return "devel"
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if m.Replace != nil {
			m = m.Replace
		}
		if number, known := strings.CutPrefix(m.Version, "v"); known {
			return number
		}
	}
	return "devel"
}
