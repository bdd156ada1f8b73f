package gateway

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/server/internal/authority"
)

// The gateway keeps bucket policies itself, since the upstream store sees only the gateway's key.

// maxBucketPolicy is S3's limit, which MinIO has too.
const maxBucketPolicy = 20 << 10

func isAllow(statement policy.Statement) bool { return statement.Effect == policy.Allow }

func allowsSomething(document *policy.Document) bool {
	return document != nil && slices.ContainsFunc(document.Statements, isAllow)
}

// bindPolicy makes a bucket's policy part of the caller's decisions, and returns it.
func (x *exchange) bindPolicy(name string) (*policy.Document, error) {
	document, bound := x.caller.BucketPolicy(name)
	if bound {
		return document, nil
	}
	bucket, err := x.Authority.BucketWithPolicy(x.request.Context(), name)
	document = bucket.Policy
	// An Allow means nothing to a signed request, which is therefore spared the question to the upstream.
	if err == nil && x.caller.IsAnonymous() {
		document, err = x.policyInForce(bucket)
	}
	if err != nil {
		return nil, err
	}
	x.caller.Bind(name, document)
	return document, nil
}

// policyInForce leaves out the Allows of a policy whose bucket was deleted on the store itself, so that they do not
// open a later bucket of that name. The Denies stay: a store that was restored may date the same bucket anew.
func (x *exchange) policyInForce(bucket authority.Bucket) (*policy.Document, error) {
	if x.Upstream == nil || !allowsSomething(bucket.Policy) {
		return bucket.Policy, nil
	}
	created, err := x.Upstream.creationDate(x.request.Context(), bucket.Name, time.Now().Add(-creationDateLife))
	if err != nil && !errors.Is(err, iam.NoSuchBucket) {
		return nil, err
	}
	if err == nil && created.Equal(bucket.Created) {
		return bucket.Policy, nil
	}
	denies := *bucket.Policy
	denies.Statements = slices.DeleteFunc(slices.Clone(denies.Statements), isAllow)
	if len(denies.Statements) == 0 {
		return nil, nil
	}
	return &denies, nil
}

func errNoBucketPolicy() error {
	return missing(iam.NoSuchPolicy, "NoSuchBucketPolicy", "the bucket has no policy")
}

// getPolicy tells any signed caller that there is no policy, whether or not there is a bucket.
// A user could otherwise never work out its own rights, since a policy that it cannot read might deny them.
func (x *exchange) getPolicy() error {
	bucket, err := x.Authority.BucketWithPolicy(x.request.Context(), x.target.bucket)
	if err != nil {
		return err
	}
	if bucket.Policy == nil && !x.may(x.target, x.operation.call) {
		return errNoBucketPolicy()
	}
	if err := x.authorize(); err != nil {
		return err
	}
	if err := x.checkBucketExists(); err != nil {
		return err
	}
	if x.UpstreamIsAway && allowsSomething(bucket.Policy) {
		return errUpstreamIsAway() // Only the store can tell whether the Allows have lapsed.
	}
	document, err := x.policyInForce(bucket)
	if err != nil {
		return err
	}
	if document == nil {
		return errNoBucketPolicy()
	}
	text, err := document.MarshalJSON()
	if err != nil {
		return err
	}
	return x.replyAs("application/json", text)
}

func (x *exchange) putPolicy() error {
	if err := x.authorize(); err != nil {
		return err
	}
	text, err := x.readBody(x.request.Header, maxBucketPolicy)
	if errors.Is(err, iam.TooLarge) {
		return invalid("PolicyTooLarge", "a bucket's policy is at most %d bytes", maxBucketPolicy)
	}
	if err != nil {
		return err
	}
	document, err := x.Authority.ParseBucketPolicy(x.target.bucket, text)
	if err != nil {
		return err
	}
	return x.setPolicy(document)
}

func (x *exchange) deletePolicy() error {
	if err := x.authorize(); err != nil {
		return err
	}
	return x.setPolicy(nil)
}

func (x *exchange) setPolicy(document *policy.Document) (err error) {
	ctx := x.request.Context()
	var created time.Time
	if x.Upstream != nil {
		created, err = x.Upstream.creationDate(ctx, x.target.bucket, time.Now())
		if err != nil {
			return err
		}
	}
	err = x.Authority.SetBucketPolicy(ctx, x.caller, x.bucketCall(), document, created)
	return x.changed(http.StatusNoContent, err)
}

// deleteBucket removes the bucket's policy once the store has deleted the bucket.
func (x *exchange) deleteBucket() error {
	if err := x.authorize(); err != nil {
		return err
	}
	if x.Upstream == nil {
		return x.changed(http.StatusNoContent, x.Authority.DeleteBucket(x.request.Context(), x.caller, x.bucketCall()))
	}
	bucket, err := x.Authority.BucketWithPolicy(x.request.Context(), x.target.bucket)
	if err != nil {
		return err
	}
	response, err := x.send(noPayload())
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusNoContent && bucket.Policy != nil {
		if err := x.Authority.ForgetBucket(x.request.Context(), x.origin, bucket); err != nil {
			// The bucket is gone whatever the client is told, and its Allows with it.
			x.logFault(err)
		}
	}
	return x.relay(response)
}

// forgetEarlierBucket removes the policy of a bucket that was deleted on the store itself, before its name is used
// again. It asks first, since a store may answer the creation of a bucket that exists as it does that of a new one.
func (x *exchange) forgetEarlierBucket() error {
	bucket, err := x.Authority.BucketWithPolicy(x.request.Context(), x.target.bucket)
	if err != nil || bucket.Policy == nil {
		return err
	}
	err = x.checkBucketExists()
	if errors.Is(err, iam.NoSuchBucket) {
		return x.Authority.ForgetBucket(x.request.Context(), x.origin, bucket)
	}
	return err
}
