// Package servertest runs the real bundled server inside a test, on a free loopback port.
package servertest

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"

	"github.com/rcadm/rcadm/pkg/server"
)

// Server is a running server. It stops when its test ends.
type Server struct {
	URL string
	// AccessKey and SecretKey are root's.
	AccessKey, SecretKey string
	// Stop stops it early, and frees its data folder.
	Stop func()
}

// New starts a server on an empty data folder. Each option may change its Config first.
func New(tb testing.TB, options ...func(*server.Config)) *Server {
	tb.Helper()
	config := server.Config{DataDir: tb.TempDir()}
	for _, option := range options {
		option(&config)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		tb.Fatal(err)
	}
	opened, err := server.Open(tb.Context(), config)
	if err != nil {
		tb.Fatal(errors.Join(err, listener.Close()))
	}
	// The test's own context ends before its clean-ups run, and those may still need the server.
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- opened.Serve(ctx, listener) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(<-served, opened.Close()); err != nil {
			tb.Error(err)
		}
	})
	tb.Cleanup(stop)
	root := opened.RootCredentials()
	return &Server{URL: config.URL(listener.Addr().(*net.TCPAddr)), AccessKey: root.AccessKey, SecretKey: root.SecretKey, Stop: stop}
}
