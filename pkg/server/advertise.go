package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"net"
	"os"

	"github.com/rcadm/rcadm/pkg/iam"
)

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
