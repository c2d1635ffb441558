// Package chaostest breaks a cluster of real processes under load, and checks what its clients saw.
//
// Three NATS servers, the Ordo nodes and a relay are each a copy of the test binary, so the race detector watches
// them too. A seed fixes the order of the faults and every choice in them, though not the timing. By default each kind
// of fault comes once, and under the race detector a sample of them. A longer run adds further kinds, and storms in
// which faults overlap:
//
//	go test ./internal/cluster/chaostest -v -rounds 200 -seed 7 -timeout 0
//
// Add -faults REGEXP to draw only from the faults with such names, and -rest 5ms for a heavier load. A run that fails,
// or that has -keep-logs, keeps every process's log.
package chaostest
