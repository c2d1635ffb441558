// Package doctest holds the tests that keep every Markdown page true. It has no other code.
//
// In any page, each relative link and anchor must resolve, and each ordo command, in a block or in a sentence,
// must name commands, flags and settings that exist. The words after a block's opening fence ask for more:
//
//	console         Each "$ " line is run on a terminal, and must print what is shown under it.
//	sh run          Each command is run, and must succeed.
//	yaml            If it is a whole workflow, it must be valid.
//	LANG from=PATH  The block must be part of that file of the checkout.
//	LANG save=NAME  The block is written to that file, for the commands that follow.
//
// A page's blocks run in order in one shell, in a folder with a copy of examples/. A new server is waiting, unless
// the first command starts one. Servers get free ports on loopback, whatever address the page shows.
//
// In output, "…" stands for any text in a line, or alone for any lines. A last line "^C" interrupts the command.
// A command must fail if, and only if, it shows an "error: " line. Times and ids may differ, and so may sequence
// numbers, but one that is shown twice must be the same message both times.
//
// The tests are left out under the race detector, where they would only repeat those of cmd/ordo.
package doctest
