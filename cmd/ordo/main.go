// Ordo is a sequenced message bus with a last-value cache and workflows. See
// `ordo help`, or docs/commands.md.
package main

import "github.com/ordo-bus/ordo/internal/cli"

func main() { cli.Main() }
