// Package compat has only tests: those that hold each release to what earlier ones promised.
// docs/compatibility.md says what they cover, and how a release adds its own records.
package compat
