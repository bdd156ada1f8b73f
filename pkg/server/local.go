package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"os"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
)

// Local is a way to a data folder's server, as root.
type Local struct {
	URL  string
	Root Credentials
	// TLS trusts the server's own certificate and no other. It is nil over plain HTTP.
	TLS *tls.Config
	// Close lets the next caller have the folder.
	Close func() error
}

// Reach makes a data folder available for a short while. If a long-running server holds the folder, it returns that
// server's address. Otherwise it waits its turn among other callers, and serves the folder in this process on loopback.
func Reach(ctx context.Context, config Config) (*Local, error) {
	folder, err := newFolder(config)
	if err != nil {
		return nil, err
	}
	for wait := lockPollInterval; ; wait = min(wait+time.Millisecond, 10*lockPollInterval) {
		switch free, err := folder.inUse.TryLock(); {
		case err != nil:
			return nil, folder.unusable(err)
		case free:
			return serveBriefly(ctx, config, folder)
		}
		if holder, err := folder.holder(config.SealingKey); holder != nil || err != nil {
			return holder, err
		}
		select {
		case <-ctx.Done():
			return nil, iam.Errorf(iam.NotReady, "another command still holds the data folder %s: %w", folder.directory, ctx.Err())
		case <-time.After(wait):
		}
	}
}

func serveBriefly(ctx context.Context, config Config, folder *folder) (*Local, error) {
	s, err := open(ctx, config, folder)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	web := s.httpServer()
	go web.Serve(listener) //nolint:errcheck // It ends by being closed, and any other failure shows in the caller's request.
	stop := func() error { return errors.Join(web.Close(), s.Close()) }
	return &Local{URL: "http://" + listener.Addr().String(), Root: s.root, Close: stop}, nil
}

// advertisement is the content of addressFile.
type advertisement struct {
	URL      string `json:"url"`
	RootUser string `json:"rootUser"`
	// RootPassword is sealed, and tied to the URL.
	RootPassword []byte `json:"rootPassword"`
	Certificate  []byte `json:"certificate,omitempty"`
}

func (s *Server) advertise(address net.Addr) error {
	tcp, ok := address.(*net.TCPAddr)
	if !ok || s.folder == nil {
		return nil
	}
	notice := advertisement{URL: s.config.URL(tcp), RootUser: s.root.AccessKey}
	notice.RootPassword = s.sealer.Seal(addressFile, notice.URL, s.root.SecretKey)
	if s.config.Certificate != nil {
		notice.Certificate = s.config.Certificate.Certificate[0]
	}
	text, _ := json.Marshal(notice) // Strings and bytes always encode.
	// Nobody reads the file until the lock is held, and it means nothing after a crash, so a plain write will do.
	if err := os.WriteFile(s.folder.path(addressFile), text, 0o600); err != nil {
		return s.folder.unusable(err)
	}
	return s.folder.unusable(s.folder.advertised.Lock())
}

// URL returns where a program on this machine finds a server that listens at the address.
func (c Config) URL(address *net.TCPAddr) string {
	reachable := *address
	if reachable.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	if c.Certificate != nil {
		return "https://" + reachable.String()
	}
	return "http://" + reachable.String()
}

// holder returns nil unless a live server advertises itself.
func (f *folder) holder(sealingKey []byte) (*Local, error) {
	if nobody, err := f.advertised.TryRLock(); err != nil || nobody {
		return nil, f.unusable(cmp.Or(err, f.advertised.Unlock()))
	}
	text, err := f.read(addressFile)
	if text == nil || err != nil {
		return nil, err
	}
	var notice advertisement
	if err := json.Unmarshal(text, &notice); err != nil {
		return nil, f.unusable(err)
	}
	sealer, err := f.sealer(sealingKey)
	if err != nil {
		return nil, err
	}
	password, err := sealer.Open(addressFile, notice.URL, notice.RootPassword)
	if err != nil {
		return nil, iam.Errorf(iam.InvalidInput, "the server that holds %s was given another sealing key", f.directory)
	}
	holder := &Local{URL: notice.URL, Root: Credentials{notice.RootUser, password}, Close: func() error { return nil }}
	if notice.Certificate != nil {
		holder.TLS = trustOnly(notice.Certificate)
	}
	return holder, nil
}

// trustOnly pins a certificate in place of the usual checks, since it need not name a loopback address.
func trustOnly(certificate []byte) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
			return iam.Errorf(iam.UntrustedCertificate, "the certificate is not that of the server that holds the data folder")
		}
		return nil
	}}
}
