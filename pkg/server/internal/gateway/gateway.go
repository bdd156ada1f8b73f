// Package gateway puts the bundled server's credentials in front of an S3 store. It verifies a request, works out
// exactly what it would do, asks the authority, and makes that call of the store with the store's own credentials.
package gateway

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/server/internal/authority"
	"github.com/rcadm/rcadm/pkg/server/internal/sigv4"
)

// Config is what a Gateway is made from.
type Config struct {
	Authority *authority.Authority
	Verifier  *sigv4.Verifier
	// Upstream may be nil. Requests are then answered from the records of buckets, which hold no objects.
	Upstream *Upstream
	// UpstreamIsAway says that the buckets are in a store although Upstream is nil, so a record cannot stand for one.
	UpstreamIsAway bool
	// Observe, if set, is told of every request. The upstream then judges them all, and keeps the bucket policies.
	Observe func(Observation)
	// ObserveCopiedTags is for an upstream that checks the tags which a copy takes along.
	ObserveCopiedTags bool
	Logger            *slog.Logger
	// StallLimit is how long a client may go without sending or taking a byte. A transfer as a whole has no limit.
	StallLimit time.Duration
}

// Gateway serves S3. It is safe for concurrent use.
type Gateway struct {
	Config
	operations []operation
	rules      map[string]headerRule
	buffers    bufferPool
}

// New returns a gateway.
func New(config Config) *Gateway {
	if config.Observe != nil {
		// The store may be an rcadm server, which would take the usual name for a loop.
		config.Upstream.userAgent = "rcadm-relay"
	}
	return &Gateway{Config: config, operations: operations(), rules: headerRules()}
}

// exchange is one request being served.
type exchange struct {
	*Gateway
	call
	request *http.Request
	writer  http.ResponseWriter
	origin  *authority.Origin
	caller  *authority.Caller
	body    *sigv4.Body
	paced   *pacedBody
	control *http.ResponseController
	// details is what the audit log says of a change.
	details []slog.Attr
	// audited says that the authority made the change, and has written its line.
	audited bool
	// existingTags remembers what was fetched for conditions.
	existingTags map[resource]url.Values
	// calls and storeStatus are for the observer.
	calls       []iam.Request
	storeStatus int
	outcome     Outcome
}

// Outcome is how a request ended.
type Outcome struct {
	// Status is set once the reply has begun.
	Status int
	// Uploaded and Downloaded count the bytes that were streamed.
	Uploaded, Downloaded int64
	// Broken says that the reply is not whole. Only aborting the connection tells the client so.
	Broken bool
}

// Serve answers an S3 request, and sets the origin's Operation to one of a fixed few names.
// The connection's deadlines hold until the request is authenticated, and StallLimit from then on.
func (g *Gateway) Serve(w http.ResponseWriter, r *http.Request, origin *authority.Origin) Outcome {
	x := &exchange{Gateway: g, request: r, writer: w, control: http.NewResponseController(w), origin: origin}
	origin.Operation = "UnknownS3Operation"
	err := x.serve()
	x.reportOutcome(err)
	answered := x.outcome.Status != 0
	if answered && x.writes() && !x.audited {
		x.auditResult()
	}
	// The reply to a HEAD has no body to say that the gateway's own credentials are at fault.
	if x.outcome.Status == http.StatusForbidden {
		g.Logger.Warn("the upstream store refused an allowed request: check the gateway's credentials and their rights",
			"operation", origin.Operation, "requestId", origin.RequestID)
	}
	x.outcome.Broken = err != nil && answered
	if x.outcome.Broken {
		x.logFault(err)
	} else if err != nil {
		x.fail(err)
	}
	return x.outcome
}

func (x *exchange) writes() bool {
	return x.request.Method != http.MethodGet && x.request.Method != http.MethodHead
}

// auditEvent says who changed what, which the upstream's own log cannot: it shows only the gateway's key.
func (x *exchange) auditEvent() authority.Event {
	return authority.Event{Target: x.target.withVersion(), Details: x.details}
}

func (x *exchange) auditResult() {
	status := x.outcome.Status
	if status < http.StatusBadRequest {
		_ = x.Authority.AuditSuccess(x.origin, x.auditEvent()) // The write is done, and its start is on record.
		return
	}
	code := iam.InvalidInput
	if status >= http.StatusInternalServerError {
		code = iam.Failed
	}
	err := iam.Errorf(code, "the upstream store answered %d %s", status, http.StatusText(status))
	x.Authority.AuditFailure(x.origin, x.target.withVersion(), err)
}

func (x *exchange) serve() error {
	if x.request.UserAgent() == userAgent {
		return failure(http.StatusLoopDetected, "LoopDetected",
			"the S3 upstream leads to an rcadm server, perhaps this one, and not to a store")
	}
	x.paced = &pacedBody{ReadCloser: x.request.Body, control: x.control, ended: x.request.ContentLength == 0}
	// net/http looks at the type of the original to decide what to do with a body that was not read.
	defer func() {
		x.paced.end()
		x.request.Body = x.paced.ReadCloser
	}()
	x.request.Body = x.paced
	if err := x.identify(); err != nil {
		return err
	}
	// Only removing a policy needs no store: a new one must be tied to the date of its bucket.
	if x.UpstreamIsAway && x.writes() && (!x.operation.keptByGateway || x.request.Method != http.MethodDelete) {
		return errUpstreamIsAway()
	}
	if x.operation.serve != nil && (!x.operation.keptByGateway || !x.observing()) {
		return x.operation.serve(x)
	}
	if x.operation.keptByGateway && x.request.Method == http.MethodPut {
		return x.putDocument()
	}
	if err := x.authorize(); err != nil {
		return err
	}
	// A body means nothing here and is not passed on, but one that fails its signature still fails the request.
	if _, err := x.body.ReadAll(maxSmallDocument); err != nil {
		return err
	}
	return x.forward(noPayload())
}

func errUpstreamIsAway() error {
	return unsupported("the buckets are in the store behind a gateway that is not running: start it first")
}

func (x *exchange) fail(err error) {
	reply := toFailure(err)
	// A missing bucket is the store's ordinary answer, and not worth an audit line.
	if reply.Status != http.StatusNotFound {
		x.Authority.AuditFailureOnce(x.origin, x.target.String(), err)
	}
	if errors.Is(err, iam.ErrFailed) || errors.Is(err, iam.ErrUnreachable) {
		reply.Message = "the server cannot answer now; its log has the cause"
	}
	if reply.Status >= http.StatusInternalServerError && reply.Status != http.StatusNotImplemented {
		x.logFault(err)
	}
	body, contentType := reply.Encode(wire.S3, x.origin.RequestID)
	x.writer.Header().Set("Content-Type", contentType)
	x.writer.Header().Set(wire.ErrorHeader, string(iam.AsError(err).Code))
	x.begin(reply.Status)
	_, _ = x.writer.Write(body) // The client may have left.
}

func (x *exchange) logFault(err error) {
	if x.request.Context().Err() == nil {
		x.Logger.Error("an S3 request failed",
			"operation", x.origin.Operation, "requestId", x.origin.RequestID, "error", err)
	}
}
