package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/textfile"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/server/internal/authority"
)

// The files of a data folder.
const (
	storeFile      = "iam.db"
	sealingKeyFile = "sealing.key"
	addressFile    = "address.json"
	// RootFile holds root's generated Credentials as JSON.
	RootFile = "root.json"
)

const (
	maxFolderFileSize = 64 << 10
	lockPollInterval  = 2 * time.Millisecond
)

// folder is a data folder and its three locks. The system drops a lock when its process dies, so none is ever stale.
type folder struct {
	directory string
	// inUse is held by whoever has the store open, even for one call.
	inUse *flock.Flock
	// claimed is held by a long-running server, from before it waits for inUse.
	claimed *flock.Flock
	// published is held for as long as addressFile is valid.
	published *flock.Flock

	// saving has the generated secrets that are on their way to the disk.
	saving errgroup.Group

	addressMutex sync.Mutex
	address      addressRecord
}

// newFolder checks what it can of the Config before it creates anything.
func newFolder(config Config) (*folder, error) {
	if config.DataDir == "" {
		return nil, iam.Errorf(iam.InvalidInput, "the server needs a data folder")
	}
	if (config.RootUser == "") != (config.RootPassword == "") {
		return nil, iam.Errorf(iam.InvalidInput, "give both root's name and its password, or neither")
	}
	if config.RootUser != "" {
		root := authority.KeyPair{AccessKey: config.RootUser, SecretKey: config.RootPassword}
		if err := authority.CheckRoot(config.bundled(), root); err != nil {
			return nil, err
		}
	}
	if err := config.checkFiles(); err != nil {
		return nil, err
	}
	f := &folder{directory: config.DataDir}
	f.inUse = flock.New(f.path("store.lock"))
	f.claimed = flock.New(f.path("server.lock"))
	f.published = flock.New(f.path("address.lock"))
	return f, f.unusable(os.MkdirAll(f.directory, 0o700))
}

func (f *folder) path(name string) string { return filepath.Join(f.directory, name) }

func (f *folder) unusable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use the data folder %s: %w", f.directory, err)
}

func (f *folder) claim(ctx context.Context) error {
	claimed, err := f.claimed.TryLock()
	switch {
	case err != nil:
		return f.unusable(err)
	case !claimed:
		return iam.Errorf(iam.Conflict, "another server is running on the data folder %s", f.directory).
			WithRemedy(iam.RemedyShareFolder, "")
	}
	_, err = f.inUse.TryLockContext(ctx, lockPollInterval)
	return f.unusable(err)
}

func (f *folder) release() error {
	if f == nil {
		return nil
	}
	return errors.Join(f.inUse.Unlock(), f.claimed.Unlock())
}

// read returns nil for a file that does not exist.
func (f *folder) read(name string) ([]byte, error) {
	text, err := textfile.Read(f.path(name), maxFolderFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return append([]byte{}, text...), err
}

// save starts to write a secret file. It is on disk once saving has been waited for.
func (f *folder) save(name string, text []byte) {
	f.saving.Go(func() error { return f.unusable(secretfile.Write(f.path(name), text)) })
}
