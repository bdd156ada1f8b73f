package client

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/iam"
)

// BucketDetails says what to read of a bucket. Each detail costs a request, and all are sent together.
type BucketDetails struct {
	// Policy sets Bucket.Policy, or Bucket.PolicyHidden if the caller may not read it.
	Policy bool
	// PublicAccessBlock is read only on a server that has one, and marked Hidden if the caller may not read it.
	PublicAccessBlock bool
	// Versioning and ObjectLock set Bucket.SettingsHidden if the caller may not read them.
	Versioning bool
	ObjectLock bool
}

// AccessDetails are those that decide who may do what.
func AccessDetails() BucketDetails { return BucketDetails{Policy: true, PublicAccessBlock: true} }

// AllDetails are all that rcadm knows of a bucket.
func AllDetails() BucketDetails {
	return BucketDetails{Policy: true, PublicAccessBlock: true, Versioning: true, ObjectLock: true}
}

// BucketNames lists the buckets, sorted. A caller without s3:ListAllMyBuckets may get only those that it can use.
func (c *Client) BucketNames(ctx context.Context) ([]string, error) {
	type page struct {
		XMLName           xml.Name `xml:"ListAllMyBucketsResult"`
		Names             []string `xml:"Buckets>Bucket>Name"`
		ContinuationToken string
	}
	var names []string
	call := s3Call{action: "s3:ListAllMyBuckets"}
	for {
		listed, err := readXML[page](ctx, c, call)
		if err != nil {
			return nil, err
		}
		known := len(names)
		names = iam.NameSet(append(names, listed.Names...))
		if listed.ContinuationToken == "" || len(names) == known {
			return names, nil
		}
		call.query = url.Values{"continuation-token": {listed.ContinuationToken}}
	}
}

// Bucket reads one bucket, or fails with iam.NoSuchBucket. If all that was asked for is hidden from the caller,
// so is whether the bucket exists.
func (c *Client) Bucket(ctx context.Context, name string, details BucketDetails) (iam.Bucket, error) {
	if err := iam.CheckExistingBucketName(name); err != nil {
		return iam.Bucket{}, err
	}
	if !details.PublicAccessBlock {
		return c.readBucket(ctx, name, details)
	}
	return readAhead(ctx, c, func(ctx context.Context) (iam.Bucket, error) { return c.readBucket(ctx, name, details) })
}

func (c *Client) readBucket(ctx context.Context, name string, details BucketDetails) (iam.Bucket, error) {
	bucket := iam.Bucket{Name: name}
	var reads []func() error
	add := func(wanted bool, read func(context.Context, *iam.Bucket) error) {
		if wanted {
			reads = append(reads, func() error { return read(ctx, &bucket) })
		}
	}
	var settingsHidden atomic.Bool
	addSetting := func(wanted bool, read func(context.Context, *iam.Bucket) error) {
		add(wanted, func(ctx context.Context, bucket *iam.Bucket) error {
			err := read(ctx, bucket)
			if errors.Is(err, iam.AccessDenied) {
				settingsHidden.Store(true)
			}
			return unlessDenied(err)
		})
	}
	// Only some replies tell a missing bucket from a missing setting.
	add(!details.Policy && !details.Versioning, c.checkBucketExists)
	add(details.Policy, c.readBucketPolicy)
	addSetting(details.Versioning, c.readVersioning)
	addSetting(details.ObjectLock, c.readObjectLock)
	add(details.PublicAccessBlock, c.readPublicAccessBlock)
	if err := parallel.All(reads...); err != nil {
		return iam.Bucket{}, err
	}
	bucket.SettingsHidden = settingsHidden.Load()
	return bucket, nil
}

// Buckets reads every bucket that BucketNames lists, concurrently.
func (c *Client) Buckets(ctx context.Context, details BucketDetails) ([]iam.Bucket, error) {
	ctx, end := c.BeginReads(ctx, "buckets", fmt.Sprint(details))
	defer end()
	c.ExpectParallelReads(ctx)
	names, err := c.BucketNames(ctx)
	if err != nil {
		return nil, err
	}
	return c.BucketsNamed(ctx, names, details)
}

// BucketsThatBindKeys reads the buckets' policies if a Deny in one can refuse a key. A caller who may not list the
// buckets gets none, so that an application can still rotate its own key.
func (c *Client) BucketsThatBindKeys(ctx context.Context) ([]iam.Bucket, error) {
	return readAhead(ctx, c, func(ctx context.Context) ([]iam.Bucket, error) {
		server, err := c.traits(ctx)
		if err != nil || !server.BucketPolicies.DenyBindsSigned {
			return nil, err
		}
		buckets, err := c.Buckets(ctx, BucketDetails{Policy: true})
		if errors.Is(err, iam.Unsupported) {
			return nil, nil
		}
		return buckets, unlessDenied(err)
	})
}

// ExpectBucketPolicies says that the question in ctx may come to need every bucket's policy, if those bear on signed
// requests on this server. The buckets are listed meanwhile.
func (c *Client) ExpectBucketPolicies(ctx context.Context) {
	if server := c.likelyTraits(); server != nil && server.BucketPolicies.ReachSigned() {
		c.ExpectParallelReads(ctx)
		c.ReadEarly(ctx, func() { _, _ = c.BucketNames(ctx) })
	}
}

// BucketsNamed reads some buckets concurrently, in the order given, and leaves out those that do not exist.
func (c *Client) BucketsNamed(ctx context.Context, names []string, details BucketDetails) ([]iam.Bucket, error) {
	buckets := make([]iam.Bucket, len(names))
	err := forEach(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		buckets[i], err = c.Bucket(ctx, name, details)
		if errors.Is(err, iam.NoSuchBucket) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(buckets, func(bucket iam.Bucket) bool { return bucket.Name == "" }), nil
}

func (c *Client) checkBucketExists(ctx context.Context, bucket *iam.Bucket) error {
	_, err := c.callS3(ctx, s3Call{
		action: "s3:GetBucketLocation", method: http.MethodGet, bucket: bucket.Name, query: subresource("location"),
	})
	if errors.Is(err, iam.AccessDenied) {
		// A bucket's Deny can refuse root everything but this. The lack of a policy proves nothing:
		// the bundled server tells anybody of that, even for a bucket that does not exist.
		document, policyErr := c.BucketPolicy(ctx, bucket.Name)
		if document != nil || unlessDenied(policyErr) != nil {
			return policyErr
		}
	}
	return err
}

func (c *Client) readVersioning(ctx context.Context, bucket *iam.Bucket) error {
	versioning, err := readXML[struct{ Status string }](ctx, c, s3Call{
		action: "s3:GetBucketVersioning", bucket: bucket.Name, query: subresource("versioning"),
	})
	bucket.Versioned = versioning.Status == "Enabled"
	return err
}

type lockConfiguration struct {
	XMLName           xml.Name `xml:"ObjectLockConfiguration"`
	ObjectLockEnabled string
	DefaultRetention  iam.Retention `xml:"Rule>DefaultRetention"`
}

func (c *Client) readObjectLock(ctx context.Context, bucket *iam.Bucket) error {
	lock, err := readXML[lockConfiguration](ctx, c, s3Call{
		action: "s3:GetBucketObjectLockConfiguration", bucket: bucket.Name, query: subresource("object-lock"),
		tolerated: "ObjectLockConfigurationNotFoundError",
	})
	bucket.ObjectLock, bucket.DefaultRetention = lock.ObjectLockEnabled == "Enabled", lock.DefaultRetention
	return err
}

func (c *Client) readPublicAccessBlock(ctx context.Context, bucket *iam.Bucket) error {
	server, err := c.traits(ctx)
	if err != nil || !server.BucketPolicies.PublicAccessBlock {
		return err
	}
	block, err := readXML[struct{ BlockPublicPolicy, RestrictPublicBuckets bool }](ctx, c, s3Call{
		action: "s3:GetBucketPublicAccessBlock", bucket: bucket.Name, query: subresource("publicAccessBlock"),
		tolerated: "NoSuchPublicAccessBlockConfiguration",
	})
	bucket.PublicAccessBlock = iam.PublicAccessBlock{
		BlockPublicPolicy:     block.BlockPublicPolicy,
		RestrictPublicBuckets: block.RestrictPublicBuckets,
		Hidden:                errors.Is(err, iam.AccessDenied),
	}
	if errors.Is(err, iam.Unsupported) {
		return nil // Early releases have no such block.
	}
	return unlessDenied(err)
}
