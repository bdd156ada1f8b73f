package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rcadm/rcadm/pkg/server/internal/authority"
)

const (
	maxHeaderSize = 64 << 10
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 10 * time.Second
)

// Serve answers on the listener, which it closes, until ctx ends. It then lets the requests under way finish,
// and returns nil. Meanwhile Reach sends its callers here.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.prepareToServe(context.WithoutCancel(ctx), listener.Addr()); err != nil {
		return errors.Join(err, listener.Close())
	}
	return s.serve(ctx, listener)
}

// prepareToServe does what a long-running server does once, and a single call through Reach must not.
func (s *Server) prepareToServe(ctx context.Context, address net.Addr) error {
	if err := s.config.CheckAddress(address); err != nil {
		return err
	}
	// A replica may be the only one that was started with other settings, so it deletes nothing.
	if s.folder != nil {
		if err := s.authority.RevokeOrphaned(ctx); err != nil {
			return err
		}
		if err := s.authority.NoteUpstream(ctx, s.config.Upstream != nil); err != nil {
			return err
		}
	}
	if err := s.logSources(ctx); err != nil {
		return err
	}
	return s.publishAddress(address)
}

func (s *Server) serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { s.maintainUntil(ctx) })

	web := s.httpServer()
	failed := make(chan error, 1)
	go func() {
		if !s.config.usesTLS() {
			failed <- web.Serve(listener)
			return
		}
		web.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.certificate.Load(), nil
		}}
		failed <- web.ServeTLS(listener, "", "")
	}()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// The address file goes before the port is released, since another program could then take the port.
	return errors.Join(err, s.folder.unpublish(), s.drain(web))
}

// httpServer limits only the time before a handler runs, since an S3 transfer may take any time.
func (s *Server) httpServer() *http.Server {
	web := &http.Server{
		Handler:                      s,
		MaxHeaderBytes:               maxHeaderSize,
		ReadHeaderTimeout:            s.config.RequestTimeout / 3,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	s.connections.track(web)
	return web
}

func (s *Server) drain(web *http.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if web.Shutdown(ctx) == nil {
		return nil
	}
	s.config.Logger.Warn("cutting off the requests that are still under way")
	return web.Close()
}

func (s *Server) maintainUntil(ctx context.Context) {
	for {
		s.authority.Purge(ctx)
		s.authority.SaveUsage(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(authority.PurgeInterval):
		}
	}
}
