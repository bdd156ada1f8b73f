package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Local is a way to a data folder's server, as root.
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
			WithHint("Name one of its replicas with --endpoint, or unset RCADM_STORE.")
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
	lease := &lease{config: config, folder: folder, server: opened}
	lease.idle = time.AfterFunc(leaseIdleTime, lease.lapse)
	web := opened.httpServer()
	web.Handler = lease
	go web.Serve(listener) //nolint:errcheck // It ends by being closed, and any other failure shows in the caller's request.
	return &Local{URL: "http://" + listener.Addr().String(), Root: opened.root, InProcess: true, Close: func() error {
		return errors.Join(web.Close(), lease.end())
	}}, nil
}

// maxQueueTime is how long a caller waits for a folder whose holder may have hung.
const maxQueueTime = 5 * time.Minute

// takeTurn returns either the folder's server, opened here, or the long-running one that holds it.
func takeTurn(ctx context.Context, config Config, folder *folder) (*Server, *Local, error) {
	giveUp := time.Now().Add(maxQueueTime)
	for wait := lockPollInterval; time.Now().Before(giveUp); wait = min(wait+time.Millisecond, 10*lockPollInterval) {
		switch free, err := folder.inUse.TryLock(); {
		case err != nil:
			return nil, nil, folder.unusable(err)
		case free:
			opened, err := open(ctx, config, folder)
			return opened, nil, err
		}
		if holder, err := folder.holder(config.SealingKey); holder != nil || err != nil {
			return nil, holder, err
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(wait):
		}
	}
	return nil, nil, iam.Errorf(iam.NotReady, "another process has held the data folder %s for %s", folder.directory, maxQueueTime)
}

// leaseIdleTime is longer than the pause between the steps of one command.
const leaseIdleTime = 250 * time.Millisecond

// lease serves a folder, but lets go of it between requests that are far apart. A command that is waiting for
// a pipe, a prompt or a child would otherwise block the very command that it waits for.
type lease struct {
	config Config
	folder *folder
	idle   *time.Timer
	// inFlight is held for reading by each request, and for writing to close the server.
	inFlight sync.RWMutex

	mutex sync.Mutex
	// server is nil while the folder is let go.
	server  *Server
	ended   bool
	failure error
}

func (l *lease) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.inFlight.RLock()
	defer l.idle.Reset(leaseIdleTime)
	defer l.inFlight.RUnlock()
	server, err := l.renew(r.Context())
	if err != nil {
		described := iam.AsError(err)
		(&call{writer: w, protocol: wire.S3}).refuse(described.Code, wire.FailureOf(wire.S3, described))
		return
	}
	server.ServeHTTP(w, r)
}

func (l *lease) renew(ctx context.Context) (server *Server, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.server == nil && !l.ended {
		l.server, _, err = takeTurn(ctx, l.config, l.folder)
	}
	if l.server == nil && err == nil {
		err = iam.Errorf(iam.NotReady, "a server has taken over the data folder %s; run the command again", l.folder.directory)
	}
	return l.server, err
}

func (l *lease) lapse() {
	if l.inFlight.TryLock() {
		defer l.inFlight.Unlock()
		l.letGo()
	}
}

func (l *lease) letGo() {
	if l.server != nil {
		l.server, l.failure = nil, errors.Join(l.failure, l.server.Close())
	}
}

func (l *lease) end() error {
	l.inFlight.Lock()
	defer l.inFlight.Unlock()
	l.ended = true
	l.letGo()
	return l.failure
}
