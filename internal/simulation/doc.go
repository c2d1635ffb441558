// Package simulation runs a whole bus through faults, and holds all that its
// clients saw against a plain model. It has only tests.
//
// The server, a relay, the Go clients and the workflows are the real ones. The
// disk, the network and the clock are made up, so a minute passes in milliseconds.
// A seed fixes the settings, the work, the faults and what a power cut keeps. The
// order of goroutines is still Go's own, so a rare failure may need -count to recur.
//
//	go test ./internal/simulation -seeds 10000
//	go test ./internal/simulation -first 4711 -seeds 1 -count 20
//	go test ./internal/simulation -run Mutants -mutants
package simulation
