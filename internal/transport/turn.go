package transport

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// InTurn calls change while no other run that shares the folder of Recall is in such a call for this server.
// A lock that cannot be had, or that a stopped process holds, is no reason to leave the change undone.
func (e *Endpoint) InTurn(ctx context.Context, change func() error) error {
	if e.memoryFile == "" || os.MkdirAll(filepath.Dir(e.memoryFile), 0o700) != nil {
		return change()
	}
	const longestWait, pause = time.Minute, 2 * time.Millisecond
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	lock := flock.New(e.memoryFile + ".lock")
	if isHeld, _ := lock.TryLockContext(waiting, pause); isHeld {
		defer lock.Close()
	}
	return change()
}
