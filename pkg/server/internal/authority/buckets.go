package authority

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Bucket is what the server records of a bucket.
// In front of an upstream store, which knows the rest, only a bucket that was given a policy has a record.
type Bucket struct {
	Name string `json:"-"`
	// Created tells the bucket from an earlier or a later one of the same name.
	Created time.Time `json:"created"`
	// Versioning is Enabled, Suspended or empty.
	Versioning string `json:"versioning,omitempty"`
	ObjectLock bool   `json:"objectLock,omitempty"`
	// Retention is the default for new objects, or nil.
	Retention *iam.Retention `json:"retention,omitempty"`
	// Policy is nil if the bucket has none.
	Policy *policy.Document `json:"-"`
}

// The values of Bucket.Versioning.
const (
	VersioningEnabled   = "Enabled"
	VersioningSuspended = "Suspended"
)

type bucketRecord struct {
	Bucket
	PolicyText json.RawMessage `json:"policy,omitempty"`
}

// ErrNoSuchBucket returns the error for a bucket that does not exist.
func ErrNoSuchBucket(name string) error {
	return iam.Errorf(iam.NoSuchBucket, "the bucket %.80q does not exist", name)
}

func (r *records) bucket(name string) (Bucket, error) {
	record, found := get[bucketRecord](r, kindBuckets, name)
	if !found {
		return Bucket{Name: name}, ErrNoSuchBucket(name)
	}
	record.Name = name
	if record.PolicyText != nil {
		var err error
		record.Policy, err = policy.DecodeBucket(record.PolicyText)
		r.damaged(kindBuckets, name, err)
	}
	return record.Bucket, nil
}

func (r *records) putBucket(bucket Bucket) {
	if bucket.Policy != nil {
		r.raiseFormat(formatWithBucketPolicies)
		// Replicas remember that a bucket has no policy, and adding a record does not change the store's revision.
		r.putKeyCheck()
	}
	put(r, kindBuckets, bucket.Name, bucketRecord{bucket, r.encode(bucket.Policy)})
}

// Bucket returns a bucket's record. The gateway has decided whether the caller may know it.
func (a *Authority) Bucket(ctx context.Context, name string) (bucket Bucket, err error) {
	err = a.view(ctx, func(r *records) error {
		bucket, err = r.bucket(name)
		return err
	})
	return bucket, err
}

// Buckets returns the records in order, without their policies.
func (a *Authority) Buckets(ctx context.Context) (buckets []Bucket, err error) {
	err = a.view(ctx, func(r *records) error {
		each(r, kindBuckets, func(name string, record bucketRecord) {
			record.Name = name
			buckets = append(buckets, record.Bucket)
		})
		return nil
	})
	return buckets, err
}

// changeBucket is change for an S3 call, which it decides again by the caller's rights within the transaction.
func (a *Authority) changeBucket(
	ctx context.Context, caller *Caller, call iam.Request, event *Event, apply func(*records) error,
) error {
	return a.change(ctx, caller, event, func(o operation) error {
		verdict := a.Decide(o.caller, call)
		if !verdict.Allowed {
			return newDenial(call.Action, verdict)
		}
		return apply(o.records)
	})
}

// editBucket changes the record of the bucket that a call names.
func (a *Authority) editBucket(
	ctx context.Context, caller *Caller, call iam.Request, event *Event, edit func(*Bucket) error,
) error {
	return a.changeBucket(ctx, caller, call, event, func(r *records) error {
		bucket, err := r.bucket(call.Bucket)
		if err != nil {
			return err
		}
		if err := edit(&bucket); err != nil {
			return err
		}
		r.putBucket(bucket)
		return nil
	})
}

// CreateBucket records the bucket that a call names. Object lock brings versioning with it.
func (a *Authority) CreateBucket(ctx context.Context, caller *Caller, call iam.Request, objectLock bool) error {
	bucket := Bucket{Name: call.Bucket, Created: a.now().UTC().Truncate(time.Millisecond), ObjectLock: objectLock}
	if objectLock {
		bucket.Versioning = VersioningEnabled
	}
	event := about(bucket.Name, slog.Bool("objectLock", objectLock))
	return a.changeBucket(ctx, caller, call, event, func(r *records) error {
		if r.has(kindBuckets, bucket.Name) {
			return iam.Errorf(iam.NameTaken, "the bucket %q exists already", bucket.Name)
		}
		r.putBucket(bucket)
		return nil
	})
}

// DeleteBucket removes a bucket's record, and its policy with it.
func (a *Authority) DeleteBucket(ctx context.Context, caller *Caller, call iam.Request) error {
	return a.changeBucket(ctx, caller, call, about(call.Bucket), func(r *records) error {
		_, err := r.bucket(call.Bucket)
		r.delete(kindBuckets, call.Bucket)
		return err
	})
}

// SetBucketVersioning enables or suspends versioning.
func (a *Authority) SetBucketVersioning(ctx context.Context, caller *Caller, call iam.Request, status string) error {
	event := about(call.Bucket, slog.String("versioning", status))
	return a.editBucket(ctx, caller, call, event, func(bucket *Bucket) error {
		if bucket.ObjectLock && status != VersioningEnabled {
			return iam.Errorf(iam.Conflict, "the bucket %q has object lock, which needs versioning", bucket.Name)
		}
		bucket.Versioning = status
		return nil
	})
}

// SetBucketRetention sets the default retention of a bucket with object lock. Nil removes it.
func (a *Authority) SetBucketRetention(
	ctx context.Context, caller *Caller, call iam.Request, rule *iam.Retention,
) error {
	event := about(call.Bucket, slog.Any("retention", rule))
	return a.editBucket(ctx, caller, call, event, func(bucket *Bucket) error {
		if !bucket.ObjectLock {
			return iam.Errorf(iam.Conflict, "the bucket %q was made without object lock", bucket.Name)
		}
		bucket.Retention = rule
		return nil
	})
}

// SetBucketPolicy replaces a bucket's policy, or removes it if document is nil.
// Created is the date that the upstream store gives the bucket. It is zero for a bucket that is only recorded here.
func (a *Authority) SetBucketPolicy(
	ctx context.Context, caller *Caller, call iam.Request, document *policy.Document, created time.Time,
) error {
	event := about(call.Bucket)
	if document != nil {
		event.Details = []slog.Attr{slog.Any("document", document)}
	}
	return a.changeBucket(ctx, caller, call, event, func(r *records) error {
		bucket, missing := r.bucket(call.Bucket)
		if missing != nil && created.IsZero() {
			return missing
		}
		bucket.Policy, bucket.Created = document, cmp.Or(created, bucket.Created)
		if document == nil && !created.IsZero() {
			r.delete(kindBuckets, bucket.Name)
		} else {
			r.putBucket(bucket)
		}
		return nil
	})
}

// ForgetBucket removes the record of a bucket that the upstream store has lost, unless a later bucket has its place.
func (a *Authority) ForgetBucket(ctx context.Context, origin *Origin, gone Bucket) error {
	removal := *origin
	removal.Operation = "DeleteBucketPolicy"
	event := about(gone.Name, slog.String("cause", "the bucket was deleted"))
	return a.auditedUpdate(ctx, &removal, event, func(r *records) error {
		current, missing := r.bucket(gone.Name)
		if missing == nil && current.Created.Equal(gone.Created) {
			r.delete(kindBuckets, gone.Name)
		}
		return nil
	})
}
