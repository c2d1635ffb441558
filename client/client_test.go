package client

import (
	"testing"

	"github.com/ordo-bus/ordo/internal/registry"
)

func TestTheDefaultApplicationIsNeverOrdosOwn(t *testing.T) {
	for path, want := range map[string]string{"/bin/pricer": "pricer", "ordo": "cli", "./ordo.exe": "cli", "ordofeed.exe": "ordofeed.exe"} {
		if got := programName(path); got != want || registry.CheckApplication(got) != nil {
			t.Errorf("%s is called %q, want %q", path, got, want)
		}
	}
}
