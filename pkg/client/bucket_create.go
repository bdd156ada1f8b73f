package client

import (
	"context"
	"encoding/xml"
	"errors"
	"net/http"

	"github.com/rcadm/rcadm/pkg/iam"
)

// NewBucket describes a bucket to make. A false field asks for nothing: it turns nothing off.
type NewBucket struct {
	Name      string
	Versioned bool
	// ObjectLock lets objects be put under retention. It implies Versioned, and can only be chosen at the start.
	ObjectLock bool
}

// CreatedBucket says what CreateBucket did.
type CreatedBucket struct {
	// Created is false if the bucket was there already.
	Created bool
	// Changed is also true if versioning was turned on for a bucket that was there.
	Changed bool
}

// CreateBucket makes a bucket unless it exists, and turns on its versioning if that is asked for.
// It fails if object lock is asked for and the bucket exists without it.
func (c *Client) CreateBucket(ctx context.Context, wanted NewBucket) (CreatedBucket, error) {
	// RustFS answers success when its bucket is made again, so only a read tells whether anything changes.
	details := BucketDetails{Versioning: wanted.Versioned, ObjectLock: wanted.ObjectLock}
	current, err := c.Bucket(ctx, wanted.Name, details)
	if errors.Is(err, iam.NoSuchBucket) || errors.Is(err, iam.AccessDenied) || current.SettingsHidden {
		created, putErr := c.Writer().PutBucket(ctx, wanted)
		if putErr != nil || created {
			return CreatedBucket{Created: created, Changed: created}, putErr
		}
		if details == (BucketDetails{}) {
			return CreatedBucket{}, nil
		}
		current, err = c.Bucket(ctx, wanted.Name, details)
	}
	switch {
	case err != nil:
		return CreatedBucket{}, err
	case current.SettingsHidden:
		return CreatedBucket{}, iam.Errorf(iam.AccessDenied,
			"the bucket %q exists, and these credentials may not read its versioning or object lock", wanted.Name)
	case wanted.ObjectLock && !current.ObjectLock:
		return CreatedBucket{}, iam.Errorf(iam.Conflict, "the bucket %q exists without object lock", wanted.Name).
			WithHint("Object lock is chosen when a bucket is made. Use another name.")
	case wanted.Versioned && !current.Versioned:
		err := c.Writer().PutVersioning(ctx, wanted.Name, true)
		return CreatedBucket{Changed: err == nil}, err
	default:
		return CreatedBucket{}, nil
	}
}

// PutBucket makes a bucket. If the server answers that it exists, nothing is changed and created is false.
func (w Writer) PutBucket(ctx context.Context, wanted NewBucket) (created bool, err error) {
	if err := iam.CheckBucketName(wanted.Name); err != nil {
		return false, err
	}
	call := s3Call{
		action: "s3:CreateBucket", method: http.MethodPut, bucket: wanted.Name, tolerated: "BucketAlreadyOwnedByYou",
	}
	if wanted.ObjectLock {
		call.header = http.Header{"X-Amz-Bucket-Object-Lock-Enabled": {"true"}}
	}
	reply, err := w.client.callS3(ctx, call)
	if err != nil || !reply.Succeeded() {
		return false, err
	}
	if wanted.Versioned && !wanted.ObjectLock {
		return true, w.PutVersioning(ctx, wanted.Name, true)
	}
	return true, nil
}

// PutVersioning turns a bucket's versioning on, or suspends it, which keeps the versions that there are.
func (w Writer) PutVersioning(ctx context.Context, bucket string, enabled bool) error {
	status := "Suspended"
	if enabled {
		status = "Enabled"
	}
	body := `<VersioningConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Status>` + status +
		`</Status></VersioningConfiguration>`
	return w.client.writeBucketSetting(ctx, s3Call{
		action: "s3:PutBucketVersioning", method: http.MethodPut, bucket: bucket, query: subresource("versioning"),
		body: []byte(body),
	})
}

// PutDefaultRetention sets the retention that new objects get in a bucket that has object lock.
func (w Writer) PutDefaultRetention(ctx context.Context, bucket string, retention iam.Retention) error {
	body, err := xml.Marshal(lockConfiguration{ObjectLockEnabled: "Enabled", DefaultRetention: retention})
	if err != nil {
		return err
	}
	return w.client.writeBucketSetting(ctx, s3Call{
		action: "s3:PutBucketObjectLockConfiguration", method: http.MethodPut, bucket: bucket,
		query: subresource("object-lock"), body: body,
	})
}

func (c *Client) writeBucketSetting(ctx context.Context, call s3Call) error {
	if err := iam.CheckGiven("bucket name", call.bucket); err != nil {
		return err
	}
	_, err := c.callS3(ctx, call)
	return err
}
