package server

import (
	"cmp"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/idplugin"
)

// Config says where a server keeps its state and how it runs. It needs a DataDir or a StoreURL.
type Config struct {
	// DataDir is created if need be.
	DataDir string
	// RootUser and RootPassword go together. Without them, root's credentials are generated once and kept in DataDir.
	RootUser, RootPassword string
	// SealingKey is the 32 bytes that protect stored secrets. Without it, one is generated and kept in DataDir.
	SealingKey []byte
	// StoreURL is a postgres:// URL, and makes the server one of any number of replicas. It then keeps nothing
	// in DataDir, so root's credentials and the SealingKey must be given.
	StoreURL string
	// Upstream is where authorized S3 requests go. Without one the server only records buckets.
	Upstream *Upstream

	// Plugin and Providers are trusted beside those that requests set, and no request can change them.
	Plugin    *idplugin.Config
	Providers []iam.OpenIDProvider
	// Outbound carries the calls to plugins and providers. The default trusts the system's certificates.
	Outbound http.RoundTripper

	// Address is the HOST:PORT where Start listens. Port 0 picks a free one. The default is DefaultAddress.
	Address string
	// MetricsAddress, if set, is where Start serves MetricsHandler.
	MetricsAddress string
	// CertificateFile and KeyFile name PEM files, and make the server speak TLS. Reload reads them again.
	CertificateFile, KeyFile string
	// Certificate is used instead of those files by a program that holds one already.
	Certificate *tls.Certificate
	// AllowPlainHTTP lets Serve run without TLS on an address other than loopback.
	AllowPlainHTTP bool
	// RequestTimeout bounds an admin or STS request. The default is 30 seconds.
	// An import or export gets ten times as long, as does each pause in an S3 transfer.
	RequestTimeout time.Duration
	// SignInDelay is how long a sign-in waits once its address has failed too many. The default is a second.
	SignInDelay time.Duration

	// Logger is silent by default.
	Logger *slog.Logger
	// AuditLog receives a line of JSON for every change, sign-in and refusal.
	// A change whose line cannot be written is refused.
	AuditLog io.Writer
	// AuditFile names a file to append those lines to instead. Reload opens it again.
	AuditFile string
	// Metrics has the server count its requests, for MetricsHandler.
	Metrics bool
	// Version is reported on every reply.
	Version string
	// Now replaces the clock by which credentials expire, for tests. Signatures are always dated by the real one.
	Now func() time.Time

	// relay is set by StartRelay, in place of Upstream.
	relay *RelayConfig
	// isReached is set by Reach, whose folder may be that of a gateway that is not running.
	isReached bool
}

func (c Config) withDefaults() Config {
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 30*time.Second)
	c.SignInDelay = cmp.Or(c.SignInDelay, time.Second)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Version = cmp.Or(c.Version, "devel")
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

func (c Config) usesTLS() bool { return c.Certificate != nil || c.CertificateFile != "" }

// bundled describes this server to the code that is shared with clients.
func (c Config) bundled() *backend.Server { return backend.Identify(backend.Bundled, c.Version) }

func (c Config) transferTimeout() time.Duration { return 10 * c.RequestTimeout }

// Credentials is an access key and its secret.
type Credentials struct {
	AccessKey string `json:"accessKey"`
	SecretKey string `json:"secretKey"`
}
