package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Local says how to reach a data folder's server as root.
type Local struct {
	URL  string
	Root Credentials
	// TLS trusts the server's own certificate and no other. It is nil over plain HTTP.
	TLS *tls.Config
	// InProcess is true when URL ends with Close, rather than belonging to a long-running server.
	InProcess bool
	Close     func() error
}

// Reach makes a data folder available for a short while. If a long-running server holds the folder, it returns that
// server's address. Otherwise it waits its turn among other callers, and serves the folder in this process on loopback.
func Reach(ctx context.Context, config Config) (*Local, error) {
	if config.StoreURL != "" {
		return nil, iam.Errorf(iam.InvalidInput, "a store in PostgreSQL has no data folder to work on").
			WithRemedy(iam.RemedyNameReplica, "")
	}
	folder, err := newFolder(config)
	if err != nil {
		return nil, err
	}
	opened, holder, err := takeTurn(ctx, config, folder)
	if opened == nil {
		return holder, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	shared := &sharedFolder{config: config, folder: folder, server: opened}
	shared.idle = time.AfterFunc(maxIdleHold, shared.releaseIfIdle)
	web := opened.httpServer()
	web.Handler = shared
	go web.Serve(listener) //nolint:errcheck // It ends by being closed.
	return &Local{
		URL:       "http://" + listener.Addr().String(),
		Root:      opened.root,
		InProcess: true,
		Close:     func() error { return errors.Join(web.Close(), shared.close()) },
	}, nil
}

// maxQueueTime is how long a caller waits for a folder whose holder may have hung.
const maxQueueTime = 5 * time.Minute

// takeTurn returns either the folder's server, opened here, or the long-running one that holds it.
func takeTurn(ctx context.Context, config Config, folder *folder) (*Server, *Local, error) {
	waiting, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	busy := iam.Errorf(iam.NotReady,
		"another process has held the data folder %s for %s", folder.directory, maxQueueTime)
	isBusy := func(err error) bool { return err == error(busy) } //nolint:errorlint // It is this very value.
	var running *Local
	schedule := retry.Schedule{FirstPause: lockPollInterval, LongestPause: 10 * lockPollInterval}
	err := schedule.Do(waiting, isBusy, func() error {
		locked, err := folder.inUse.TryLock()
		if err != nil || locked {
			return folder.unusable(err)
		}
		running, err = folder.runningServer(config.SealingKey)
		if err != nil || running != nil {
			return err
		}
		return busy
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return nil, nil, busy
	case err != nil || running != nil:
		return nil, running, err
	}
	config.isReached = true
	opened, err := open(ctx, config, folder)
	return opened, nil, err
}

// maxIdleHold is longer than the pause between the steps of one command.
const maxIdleHold = 250 * time.Millisecond

// sharedFolder serves a folder, but releases it between requests that are far apart. A command that
// is waiting for a pipe, a prompt or a child would otherwise block the very command that it waits for.
type sharedFolder struct {
	config Config
	folder *folder
	idle   *time.Timer
	// inFlight is held for reading by each request, and for writing to close the server.
	inFlight sync.RWMutex

	mutex sync.Mutex
	// server is nil while the folder is released.
	server  *Server
	closed  bool
	failure error
}

func (s *sharedFolder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.inFlight.RLock()
	defer s.idle.Reset(maxIdleHold)
	defer s.inFlight.RUnlock()
	server, err := s.acquire(r.Context())
	if err != nil {
		failure := iam.AsError(err)
		c := &call{writer: w, protocol: wire.S3}
		c.refuse(failure.Code, wire.FailureOf(wire.S3, failure))
		return
	}
	server.ServeHTTP(w, r)
}

func (s *sharedFolder) acquire(ctx context.Context) (server *Server, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.server == nil && !s.closed {
		s.server, _, err = takeTurn(ctx, s.config, s.folder)
	}
	if s.server == nil && err == nil {
		err = iam.Errorf(iam.NotReady,
			"a server has taken over the data folder %s; run the command again", s.folder.directory)
	}
	return s.server, err
}

func (s *sharedFolder) releaseIfIdle() {
	if s.inFlight.TryLock() {
		defer s.inFlight.Unlock()
		s.release()
	}
}

func (s *sharedFolder) release() {
	if s.server != nil {
		s.failure = errors.Join(s.failure, s.server.Close())
		s.server = nil
	}
}

func (s *sharedFolder) close() error {
	s.inFlight.Lock()
	defer s.inFlight.Unlock()
	s.closed = true
	s.release()
	return s.failure
}
