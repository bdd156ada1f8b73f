package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// call performs an operation and returns its reply.
func call[Request, Reply any](
	ctx context.Context,
	c *Client,
	operation wire.Operation[Request, Reply],
	query url.Values,
	request Request,
) (Reply, error) {
	var none Reply
	if operation.SealedReply && c.config.ShortLived {
		go c.warmUp(ctx)
	}
	answer, err := exchange(ctx, c, operation, query, request)
	if err != nil {
		return none, err
	}
	return decode[Reply](c, operation.Path, answer)
}

func decode[Reply any](c *Client, path string, answer answer) (reply Reply, err error) {
	body := answer.Body
	if answer.sealedWith != "" {
		opened := answer.opened
		opened.once.Do(func() { opened.body, opened.err = c.open(answer) })
		if opened.err != nil {
			return reply, opened.err
		}
		body = opened.body
	}
	decoded, err := wire.Decode[Reply](body)
	if err != nil {
		return reply, iam.Errorf(iam.UnexpectedReply, "%s sent a reply to %s that cannot be read: %w",
			c.endpoint, path, err)
	}
	return decoded, nil
}

// get performs an operation that has no request body.
func get[Reply any](
	ctx context.Context,
	c *Client,
	operation wire.Operation[wire.None, Reply],
	query url.Values,
) (Reply, error) {
	return call(ctx, c, operation, query, wire.None{})
}

// send performs an operation whose success is all that matters, and so saves decrypting the reply.
func send[Request, Reply any](
	ctx context.Context,
	c *Client,
	operation wire.Operation[Request, Reply],
	query url.Values,
	request Request,
) error {
	_, err := exchange(ctx, c, operation, query, request)
	return err
}

// answer is a reply. From the admin API it is a successful one.
type answer struct {
	transport.Reply
	// sealedWith is the secret that opens the body, or empty if the body is plain.
	sealedWith string
	// opened holds the body once it is decrypted, since several reads may share one answer.
	opened *openedBody
}

type openedBody struct {
	once sync.Once
	body []byte
	err  error
}

func exchange[Request, Reply any](
	ctx context.Context,
	c *Client,
	operation wire.Operation[Request, Reply],
	query url.Values,
	request Request,
) (answer, error) {
	body, err := wire.Encode(request)
	if err != nil {
		return answer{}, iam.Errorf(iam.InvalidInput, "encoding %s: %w", operation.Path, err)
	}
	return c.share(ctx, operation.Method, operation.Path, query, c.adminFetcher(wire.Route(operation), query, body))
}

func (c *Client) adminFetcher(route wire.Route, query url.Values, body []byte) fetcher {
	fetch := func(ctx context.Context) (answer, error) { return c.roundTrip(ctx, route, query, body) }
	if route.Method != http.MethodGet || !route.SealedReply {
		return fetch
	}
	// Its prefix depends on the server.
	return func(ctx context.Context) (answer, error) { return readAhead(ctx, c, fetch) }
}

func (c *Client) roundTrip(ctx context.Context, route wire.Route, query url.Values, body []byte) (answer, error) {
	credentials, err := c.credentials(ctx)
	if err != nil {
		return answer{}, err
	}
	prefix, err := c.prefix(ctx, route)
	if err != nil {
		return answer{}, err
	}
	sealing := prefix == wire.MinIOPrefix
	if sealing && route.SealedRequest {
		if body, err = wire.Seal(credentials.SecretAccessKey, body); err != nil {
			return answer{}, err
		}
	}
	request, err := c.endpoint.NewRequest(ctx, route.Method, prefix+route.Path, query, body)
	if err != nil {
		return answer{}, err
	}
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	if err := c.sign(request, body, credentials, c.config.Region); err != nil {
		return answer{}, err
	}

	reply, err := c.sendRequest(request, route.Once)
	if err != nil {
		return answer{}, err
	}
	// A web console answers 200 to anything, which must not pass for a change that was made.
	if !reply.Succeeded() || reply.IsWebPage() {
		return answer{}, c.failure(route, credentials, reply)
	}
	if sealing && route.SealedReply {
		return answer{reply, credentials.SecretAccessKey, &openedBody{}}, nil
	}
	return answer{Reply: reply}, nil
}

func (c *Client) sendRequest(request *http.Request, once bool) (transport.Reply, error) {
	defer c.probeBeside(request.Context())()
	return c.endpoint.Send(request, once)
}

func (c *Client) sign(request *http.Request, body []byte, credentials aws.Credentials, region string) error {
	digest := sha256.Sum256(body)
	payloadHash := hex.EncodeToString(digest[:])
	request.Header.Set("X-Amz-Content-Sha256", payloadHash)
	return c.signer.SignHTTP(request.Context(), credentials, request, payloadHash, "s3", region, time.Now())
}

func (c *Client) credentials(ctx context.Context) (aws.Credentials, error) {
	if c.config.Credentials == nil {
		return aws.Credentials{}, iam.Errorf(iam.InvalidInput, "no credentials were given for %s", c.endpoint)
	}
	return c.config.Credentials.Retrieve(ctx)
}

// prefix picks the plain API where nobody can listen in, and the encrypted one, which every server has, elsewhere.
// A read need not wait for the probe, except on this machine, where that costs less than an encrypted reply.
func (c *Client) prefix(ctx context.Context, route wire.Route) (string, error) {
	isStranger := c.endpoint.LikelyProduct() == ""
	if c.endpoint.KnownProduct() == "" && route.Method == http.MethodGet &&
		(!route.SealedReply || isStranger && !c.endpoint.Local()) {
		return wire.MinIOPrefix, nil
	}
	server, err := c.traits(ctx)
	if err == nil && server.Routes.PlainAdminAPI && c.Confidential() {
		return wire.RustFSPrefix, nil
	}
	return wire.MinIOPrefix, err
}

// warmUp prepares the memory for our key derivation while the server is busy with its own.
func (c *Client) warmUp(ctx context.Context) {
	product := c.endpoint.LikelyProduct()
	if product == "" {
		product, _ = c.Product(ctx) // The request itself reports a failure.
	}
	if product != "" && backend.Unversioned(product).Routes.SlowSealedReplies {
		c.warming.Do(wire.WarmArgon2)
	}
}

// finishDeriving lets the next derivation start, on the memory of this one.
func (c *Client) finishDeriving() {
	if !c.config.ShortLived {
		<-c.deriving
		return
	}
	go func() {
		runtime.GC()
		<-c.deriving
	}()
}

func (c *Client) open(sealed answer) ([]byte, error) {
	if wire.NeedsArgon2(sealed.Body) {
		c.deriving <- struct{}{}
		c.warming.Do(func() {}) // From here on, warming up would only take a second block of memory.
		defer c.finishDeriving()
	}
	body, err := wire.Open(sealed.sealedWith, sealed.Body)
	if err != nil {
		return nil, iam.Errorf(iam.UnexpectedReply, "%s sent a reply that cannot be read: %w", c.endpoint, err)
	}
	return body, nil
}

func (c *Client) failure(route wire.Route, credentials aws.Credentials, reply transport.Reply) error {
	failure := c.endpoint.Failure(reply)
	if reply.Status == http.StatusInternalServerError && strings.Contains(failure.Message, wire.DirectoryFailureWords) {
		return c.directoryDown(failure.Message)
	}
	if reply.Status == http.StatusInternalServerError && strings.Contains(failure.Message, wire.NoGroupSearchWords) {
		return iam.Errorf(iam.Unsupported, "%s does not search its LDAP directory for groups", c.endpoint).
			WithHint("Give it a group base and a group filter with: rcadm ldap set")
	}
	switch failure.Code {
	case iam.AccessDenied:
		return refusal(route, credentials.AccessKeyID, failure.Message, reply.Header.Get(wire.ErrorHeader) != "")
	case iam.InvalidToken:
		return iam.Errorf(failure.Code, "the session token is missing, expired or not that of %s",
			credentials.AccessKeyID).
			WithHint("A session needs its token; a user or service account must not send one.")
	case iam.Unsupported:
		return iam.Errorf(failure.Code, "%s cannot do %s: %s", c.endpoint, route.Path, failure.Message)
	default:
		return failure
	}
}

// forEach visits the items concurrently, and stops at the first failure.
func forEach[Item any](
	ctx context.Context,
	items []Item,
	visit func(ctx context.Context, i int, item Item) error,
) error {
	return parallel.Each(ctx, transport.Parallelism, items, visit)
}

// unlessDenied ignores the refusal of an optional check, which the caller may lack the right to make.
func unlessDenied(err error) error {
	if errors.Is(err, iam.AccessDenied) {
		return nil
	}
	return err
}

// namesShown is how many names a message lists.
const namesShown = 10
