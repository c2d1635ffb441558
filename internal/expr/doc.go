// Package expr compiles the two small languages of workflow files: expressions,
// in the read-only part of Spring's SpEL, and text with ${...} placeholders.
//
// Invariants:
//   - JSON is read only where it is asked for. A value that is passed along is
//     written out byte for byte.
//   - A Value shares the bytes that it was read from and is good for as long as
//     they are. It outlives the Scope that made it. Go strings handed out are copies.
//   - Integers are 64-bit, and overflow is an error.
//   - Evaluation changes nothing but its Scope, and is bounded in time and size.
//   - Every error is an [*Error], and none holds the value of a secret or variable.
//
// Whatever is compiled may be shared by any number of goroutines. A Scope
// belongs to one at a time.
package expr

import "time"

// MaxValueBytes bounds a string, list or map that evaluation builds.
const MaxValueBytes = 128 << 20

// The other limits. Beyond one of them, compiling or evaluating is an error.
const (
	maxSourceLength  = 10000     // characters of an expression
	maxNesting       = 128       // brackets, conditionals and signs inside one another
	maxPatternLength = 1000      // characters of a regular expression
	maxBuiltBytes    = 256 << 20 // of memory for all that one evaluation builds
	maxPlaceholders  = 1000      // in one text
	maxDuration      = time.Second
)

// maxWarnings is how many one expression or text gives.
const maxWarnings = 5
