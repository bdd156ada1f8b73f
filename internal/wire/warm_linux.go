package wire

import "syscall"

func preferHugePages(block []byte) {
	_ = syscall.Madvise(block, syscall.MADV_HUGEPAGE) // It is only advice.
}
