package wire

import (
	"os"
	"runtime"
)

// WarmArgon2 leaves the heap with argon2Memory free and already paged in, for the next derivation to take.
// Page faults are most of a cold derivation, and a program can pay them while it waits for the reply.
// It forces a collection, so it is for short-lived programs only.
func WarmArgon2() {
	// The slack keeps the block whole when small allocations take pages from its edge.
	const slack = 2 << 20
	block := make([]byte, argon2Memory+slack)
	preferHugePages(block)
	for i := 0; i < len(block); i += os.Getpagesize() {
		block[i] = 1
	}
	runtime.GC()
}
