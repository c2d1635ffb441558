//go:build !natsjournal

package servertest

import (
	"testing"

	"github.com/ordo-bus/ordo/server"
)

// OnNATS says whether the tests' servers are nodes, which they are under the build tag natsjournal.
const OnNATS = false

// Journaled returns the options for the journal under test.
func Journaled(_ testing.TB, options server.Options) server.Options { return options }
