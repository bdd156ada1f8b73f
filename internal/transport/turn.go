package transport

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// InTurn calls change under this server's lock file, which is in the folder that was given to Recall.
// If there is no such folder, or the lock cannot be taken within a minute, it calls change without the lock.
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
