package transport

import (
	"context"
	"net/http"
	"strings"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Probe tells the dialect from one unsigned request for an admin route that does not exist.
// MinIO and RustFS refuse it differently, and in the body, which a proxy leaves alone.
func (e *Endpoint) Probe(ctx context.Context) (policy.Dialect, error) {
	request, err := e.NewRequest(ctx, http.MethodGet, wire.MinIOPrefix+"rcadm-probe", nil, nil)
	if err != nil {
		return "", err
	}
	reply, err := e.Send(request, false)
	if err != nil {
		return "", err
	}
	if dialect := reply.Dialect(); dialect != "" {
		return dialect, nil
	}
	switch failure := readFailure(reply.Body); {
	case strings.HasPrefix(failure.Code, "XMinio"):
		return policy.MinIO, nil
	case strings.Contains(failure.Message, "Signature is required"):
		return policy.RustFS, nil
	case failure.Code == "" || reply.Status >= http.StatusInternalServerError:
		return "", e.Failure(reply)
	default:
		return "", iam.Errorf(iam.Unsupported, "%s speaks S3 but has neither MinIO's nor RustFS's admin API (it answered %s)", e, failure.Code).
			WithHint("If a proxy stands in between, let /minio/admin through, or name the server with --dialect.")
	}
}

// Dialect returns the dialect that the reply's headers give away, or "".
func (r Reply) Dialect() policy.Dialect {
	switch {
	case r.Header.Get(wire.ServerHeader) != "":
		return policy.Bundled
	case r.Header.Get("Server") == "MinIO":
		return policy.MinIO
	default:
		return ""
	}
}
