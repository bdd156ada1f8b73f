package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// BucketPolicy returns a bucket's policy, or nil if it has none.
func (c *Client) BucketPolicy(ctx context.Context, bucket string) (*policy.Document, error) {
	if err := iam.CheckGiven("bucket name", bucket); err != nil {
		return nil, err
	}
	call := s3Call{
		action: "s3:GetBucketPolicy", method: http.MethodGet, bucket: bucket, query: subresource("policy"),
		tolerated: "NoSuchBucketPolicy",
	}
	reply, err := c.callS3(ctx, call)
	if err != nil || !reply.Succeeded() {
		return nil, err
	}
	document, err := policy.DecodeBucket(reply.Body)
	if err != nil {
		return nil, c.unreadableReply(call, err)
	}
	if document.Empty() {
		return nil, nil
	}
	return document.Canonical(), nil
}

func (c *Client) readBucketPolicy(ctx context.Context, bucket *iam.Bucket) (err error) {
	bucket.Policy, err = c.BucketPolicy(ctx, bucket.Name)
	bucket.PolicyHidden = errors.Is(err, iam.AccessDenied)
	return unlessDenied(err)
}

// SetBucketPolicy replaces a bucket's policy, unless the server's already means the same.
// The document comes from policy.ParseBucket. Like PutPolicy, it does not widen access by undoing a translation.
func (c *Client) SetBucketPolicy(
	ctx context.Context, bucket string, document *policy.Document,
) (changed bool, err error) {
	return c.setBucketPolicy(ctx, bucket, document, false)
}

// SetBucketPolicyAsWritten is SetBucketPolicy for a document that is meant for this server.
func (c *Client) SetBucketPolicyAsWritten(
	ctx context.Context, bucket string, document *policy.Document,
) (changed bool, err error) {
	return c.setBucketPolicy(ctx, bucket, document, true)
}

func (c *Client) setBucketPolicy(
	ctx context.Context, bucket string, document *policy.Document, asWritten bool,
) (changed bool, err error) {
	if !document.ForBucket() {
		return false, iam.Errorf(iam.MalformedPolicy, "a bucket's policy needs statements, each with a Principal")
	}
	var current iam.Bucket
	err = parallel.All(
		func() error { return c.CheckPolicy(ctx, document) },
		func() (err error) {
			current, err = c.Bucket(ctx, bucket, BucketDetails{Policy: true})
			return err
		},
	)
	if err != nil {
		return false, err
	}
	server, err := c.traits(ctx)
	if err != nil || policy.EqualOn(server, current.Policy, document) {
		return false, err
	}
	if err := document.CheckBucket(server, bucket); err != nil {
		return false, iam.Errorf(iam.MalformedPolicy, "the policy does not suit this bucket: %w", err)
	}
	if !asWritten {
		if err := c.checkKeepsTranslation(ctx, translate.KindBucket, bucket, current.Policy, document); err != nil {
			return false, err
		}
	}
	err = c.Writer().PutBucketPolicy(ctx, bucket, document)
	return err == nil, err
}

// RemoveBucketPolicy leaves a bucket without a policy. The bucket and its objects stay.
func (c *Client) RemoveBucketPolicy(ctx context.Context, bucket string) (changed bool, err error) {
	current, err := c.Bucket(ctx, bucket, BucketDetails{Policy: true})
	switch {
	case errors.Is(err, iam.Unsupported):
		// A stopped gateway refuses to show a policy that allows something, but can still remove it.
	case err != nil, current.Policy == nil && !current.PolicyHidden:
		return false, err
	}
	err = c.Writer().PutBucketPolicy(ctx, bucket, nil)
	return err == nil, err
}

// PutBucketPolicy replaces a bucket's policy. A document without statements, or nil, removes it.
func (w Writer) PutBucketPolicy(ctx context.Context, bucket string, document *policy.Document) error {
	call := s3Call{
		action: "s3:DeleteBucketPolicy", method: http.MethodDelete, bucket: bucket, query: subresource("policy"),
	}
	if document.Empty() {
		return w.client.writeBucketSetting(ctx, call)
	}
	body, err := document.MarshalJSON()
	if err != nil {
		return err
	}
	call.action, call.method, call.body = "s3:PutBucketPolicy", http.MethodPut, body
	call.header = http.Header{"Content-Type": {"application/json"}}
	err = w.client.writeBucketSetting(ctx, call)
	if errors.Is(err, iam.MalformedPolicy) {
		return w.client.explainMalformed(ctx, document, err)
	}
	return err
}
