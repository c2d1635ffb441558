package version

import (
	"runtime/debug"
	"testing"
)

func TestTheVersionIsThatOfTheCodeThatWasBuilt(t *testing.T) {
	built := func(version string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Path: module, Version: version}}
	}
	embedded := func(replace *debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{
			Main: debug.Module{Path: "example.com/app", Version: "v7.0.0"},
			Deps: []*debug.Module{{Path: module, Version: "v1.0.0", Replace: replace}},
		}
	}
	for _, c := range []struct {
		name string
		info *debug.BuildInfo
		want string
	}{
		{"installed at a tag", built("v1.0.0"), "1.0.0"},
		{"a changed checkout", built("v1.0.1-0.20270102030405-0123456789ab+dirty"), "1.0.1-0.20270102030405-0123456789ab+dirty"},
		{"go run", built("(devel)"), "devel"},
		{"no build information", nil, "devel"},
		{"in another program", embedded(nil), "1.0.0"},
		{"replaced by a folder", embedded(&debug.Module{Path: "../ordo", Version: "(devel)"}), "devel"},
	} {
		if got := of(c.info); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
