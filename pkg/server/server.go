// Package server is the bundled STS and IAM server. It speaks the admin APIs of both MinIO and RustFS,
// and turns each request into one operation of an authority that holds the rules.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/server/internal/authority"
	"github.com/rcadm/rcadm/pkg/server/internal/gateway"
	"github.com/rcadm/rcadm/pkg/server/internal/sigv4"
	"github.com/rcadm/rcadm/pkg/server/internal/store"
)

// Server is an open data folder, ready to answer requests. It is an http.Handler.
type Server struct {
	config  Config
	backend *backend.Server
	// folder is nil for a replica.
	folder    *folder
	root      Credentials
	sealer    *authority.Sealer
	store     store.Store
	authority *authority.Authority
	verifier  *sigv4.Verifier
	routes    map[routeKey]route
	actions   map[string]stsAction
	// s3 gets every request that is not for the admin API, STS or a health check.
	s3     *gateway.Gateway
	meter  *meter
	argon2 *argon2Gate
	// imports and largeBodies are semaphores.
	imports, largeBodies chan struct{}
	started              time.Time

	connections *connections
	// auditFile is nil unless Config.AuditFile is set.
	auditFile   *auditFile
	certificate atomic.Pointer[tls.Certificate]
}

// Open takes the data folder for a long-running server. It waits for the short calls of Reach that hold the folder,
// and fails with iam.Conflict if another server does.
func Open(ctx context.Context, config Config) (*Server, error) {
	if config.StoreURL != "" {
		return open(ctx, config, nil)
	}
	folder, err := newFolder(config)
	if err != nil {
		return nil, err
	}
	if err := folder.claim(ctx); err != nil {
		return nil, errors.Join(err, folder.release())
	}
	return open(ctx, config, folder)
}

// open takes over a folder that is held, and releases it on failure.
func open(ctx context.Context, config Config, folder *folder) (*Server, error) {
	config = config.withDefaults()
	s := &Server{
		config:      config,
		backend:     config.bundled(),
		folder:      folder,
		verifier:    sigv4.NewVerifier(),
		argon2:      newArgon2Gate(),
		imports:     make(chan struct{}, 1),
		largeBodies: make(chan struct{}, maxLargeBodies),
		started:     time.Now(),
		connections: newConnections(connectionLimit()),
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.routes = mount(s.adminRoutes())
	s.actions = s.stsActions()
	if config.Metrics || config.MetricsAddress != "" {
		s.meter = s.newMeter()
	}
	return s, nil
}

func (s *Server) load(ctx context.Context) error {
	openUpstream := s.config.Upstream.open
	var observe func(Observation)
	if s.config.relay != nil {
		openUpstream, observe = s.config.relay.open, s.config.relay.Observe
	}
	upstream, err := openUpstream()
	if err != nil {
		return err
	}
	certificate, err := s.config.LoadCertificate()
	if err != nil {
		return err
	}
	s.certificate.Store(certificate)
	auditLog, err := s.openAuditLog()
	if err != nil {
		return err
	}
	if s.folder == nil {
		err = s.loadReplica(ctx)
	} else {
		err = s.loadFolder(ctx)
	}
	if err != nil {
		return err
	}
	s.authority, err = s.openAuthority(ctx, s.store, auditLog)
	var upstreamIsAway bool
	if err == nil && s.config.isReached && s.config.Upstream == nil {
		upstreamIsAway, err = s.authority.HadUpstream(ctx)
	}
	s.s3 = gateway.New(gateway.Config{
		Authority: s.authority,
		Verifier:  s.verifier,
		Upstream:  upstream,
		Observe:   observe,

		UpstreamIsAway:    upstreamIsAway,
		ObserveCopiedTags: observe != nil && s.config.relay.ObserveCopiedTags,
		Logger:            s.config.Logger,
		StallLimit:        s.config.transferTimeout(),
	})
	return err
}

func (s *Server) openAuthority(ctx context.Context, on store.Store, auditLog io.Writer) (*authority.Authority, error) {
	return authority.Open(ctx, authority.Config{
		Server:      s.backend,
		Store:       on,
		Sealer:      s.sealer,
		Root:        authority.KeyPair(s.root),
		Fixed:       s.fixedSettings(),
		Outbound:    s.config.Outbound,
		SignInDelay: s.config.SignInDelay,
		AuditLog:    auditLog,
		Logger:      s.config.Logger,
		Now:         s.config.Now,
	})
}

// loadFolder generates what the folder lacks. Its files are flushed side by side, since that is most of a first start.
func (s *Server) loadFolder(ctx context.Context) (err error) {
	defer func() { err = cmp.Or(s.folder.saving.Wait(), err) }()
	s.sealer, err = s.folder.sealer(s.config.SealingKey)
	if err != nil {
		return err
	}
	s.root, err = s.folder.root(s.backend, Credentials{s.config.RootUser, s.config.RootPassword})
	if err != nil {
		return err
	}
	path := s.folder.path(storeFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		err = store.CreateBolt(path, func(draft store.Store) error {
			_, err := s.openAuthority(ctx, draft, nil)
			// A store must not appear before the key that opens it.
			return cmp.Or(s.folder.saving.Wait(), err)
		})
		if err != nil {
			return err
		}
	}
	bolt, err := store.OpenBolt(path)
	if err == nil {
		s.store = bolt
	}
	return err
}

// RootCredentials returns root's credentials, given or generated.
func (s *Server) RootCredentials() Credentials { return s.root }

// Close releases the data folder. Call it after Serve has returned.
func (s *Server) Close() error {
	var err error
	if s.s3 != nil {
		s.s3.Upstream.Close()
	}
	if s.authority != nil {
		// A database that cannot be reached must not hold up the exit.
		const patience = 2 * time.Second
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		s.authority.SaveUsage(ctx)
	}
	if s.store != nil {
		err = s.store.Close()
	}
	return errors.Join(err, s.auditFile.close(), s.folder.release())
}
