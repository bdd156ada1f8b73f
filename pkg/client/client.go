// Package client manages users, groups, policies and keys on MinIO, RustFS and the bundled server.
//
// It hides the differences between them: every server's replies become the types of package iam, and every
// failure an *iam.Error. It checks its input before it changes anything, reports whether anything did change,
// and never leaves access wider than it was asked to, even where the server would.
package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// DefaultRegion is what requests are signed for when Config names no region.
const DefaultRegion = "us-east-1"

// Config names a server and how to sign in to it.
type Config struct {
	// Endpoint is the URL of the S3 API, such as https://s3.example.com:9000.
	Endpoint string
	// Credentials sign each request. Wrap a provider that makes requests in aws.NewCredentialsCache.
	Credentials aws.CredentialsProvider
	Region      string
	// Dialect saves the request that would otherwise find it out.
	Dialect policy.Dialect
	// HTTPClient defaults to one with a 30 s time-out. Redirects are never followed.
	HTTPClient *http.Client
	// ShortLived lets the client force garbage collections, which halves the time of decrypting MinIO's replies
	// in a program that has just started, and find out the dialect in the background. One with a large heap should leave it off.
	ShortLived bool
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	config   Config
	endpoint *transport.Endpoint
	signer   *v4.Signer
	dialect  atomic.Pointer[policy.Dialect]
	caller   atomic.Pointer[Identity]
	// probing and deriving each admit one goroutine: one probe is enough, and derivations only compete for memory.
	probing, deriving chan struct{}
	warming           sync.Once
}

// New returns a client, without contacting the server.
func New(config Config) (*Client, error) {
	endpoint, err := transport.Open(config.Endpoint, config.HTTPClient)
	if err != nil {
		return nil, err
	}
	config.Region = cmp.Or(config.Region, DefaultRegion)
	client := &Client{
		config: config, endpoint: endpoint, signer: v4.NewSigner(),
		probing: make(chan struct{}, 1), deriving: make(chan struct{}, 1),
	}
	switch config.Dialect {
	case "":
	case policy.MinIO, policy.RustFS, policy.Bundled:
		client.dialect.Store(&config.Dialect)
	default:
		return nil, iam.Errorf(iam.InvalidInput, "%q is not a dialect", config.Dialect).WithHint("Use minio, rustfs or rcadm.")
	}
	return client, nil
}

// Endpoint returns the server's URL.
func (c *Client) Endpoint() string { return c.endpoint.String() }

// Confidential reports whether the connection is TLS or stays on this machine, so that it may carry secrets in clear.
func (c *Client) Confidential() bool { return c.endpoint.Confidential() }

// Dialect says which kind of server this is. It asks at most once.
func (c *Client) Dialect(ctx context.Context) (policy.Dialect, error) {
	if known := c.dialect.Load(); known != nil {
		return *known, nil
	}
	c.probing <- struct{}{}
	defer func() { <-c.probing }()
	if known := c.dialect.Load(); known != nil {
		return *known, nil
	}
	dialect, err := c.endpoint.Probe(ctx)
	if err != nil {
		return "", err
	}
	c.dialect.Store(&dialect)
	return dialect, nil
}

// Ready returns nil once the server can serve requests. It needs no credentials, but on MinIO it is surer with some.
func (c *Client) Ready(ctx context.Context) error {
	dialect, err := c.Dialect(ctx)
	if err != nil {
		return err
	}
	switch dialect {
	case policy.MinIO:
		// MinIO's own "ready" route answers 200 before it has begun to load identities.
		if err := c.checkAvailable(ctx, "/minio/health/cluster"); err != nil {
			return err
		}
		return c.awaitIdentities(ctx)
	case policy.RustFS:
		// 1.0.0-rc.3 calls itself ready while it still answers S3 requests with 503.
		return together(
			func() error { return c.checkAvailable(ctx, "/health/ready") },
			func() error { return c.checkAvailable(ctx, "/") },
		)
	default:
		return c.checkAvailable(ctx, "/health/ready")
	}
}

// awaitIdentities asks for a listing that MinIO holds back until it has loaded its identities. It calls itself healthy
// before that, and the load then drops from its memory what was written meanwhile.
func (c *Client) awaitIdentities(ctx context.Context) error {
	if credentials, err := c.credentials(ctx); err != nil || !credentials.HasKeys() {
		return nil //nolint:nilerr // Without credentials the health route is all there is to go by.
	}
	if err := send(ctx, c, wire.ListServiceAccounts, nil, wire.None{}); errors.Is(err, iam.ErrUnreachable) {
		return err
	}
	return nil
}

// checkAvailable makes an unsigned request, which a server that is up may well refuse.
func (c *Client) checkAvailable(ctx context.Context, path string) error {
	request, err := c.endpoint.NewRequest(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return err
	}
	reply, err := c.endpoint.Send(request, true)
	if err != nil {
		return err
	}
	if !reply.Succeeded() && reply.Status != http.StatusForbidden || reply.IsWebPage() {
		return c.endpoint.Failure(reply)
	}
	return nil
}
