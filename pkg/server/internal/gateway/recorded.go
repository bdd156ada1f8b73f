package gateway

import (
	"encoding/xml"
	"errors"
	"net/http"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/server/internal/authority"
)

// Without an upstream the gateway is a store whose buckets are the authority's records, and are all empty.

// answerFromRecords serves an authorized call.
func (x *exchange) answerFromRecords() error {
	if x.writes() {
		return errNoObjects()
	}
	bucket, err := x.Authority.Bucket(x.request.Context(), x.target.bucket)
	switch {
	case err != nil:
		return err
	case x.UpstreamIsAway && x.operation.call != actionGetLocation:
		return errUpstreamIsAway()
	case x.operation.recorded != nil:
		return x.operation.recorded(x, bucket)
	default:
		return missing(iam.NotFound, "NoSuchKey", "the object does not exist")
	}
}

func errNoObjects() error {
	return iam.Errorf(iam.Unsupported, "this server stores no objects: start it with --s3-upstream URL")
}

// bucketCall is the call as the authority is to decide it.
func (x *exchange) bucketCall() iam.Request {
	return iam.Request{Action: x.operation.call, Bucket: x.target.bucket, Context: x.conditions}
}

// changed answers a request that the authority has carried out and audited, unless err says otherwise.
func (x *exchange) changed(status int, err error) error {
	switch {
	case errors.Is(err, iam.NameTaken):
		return iam.Errorf(iam.NameTaken, "%w", failure(http.StatusConflict, "BucketAlreadyOwnedByYou", "%v", err))
	case errors.Is(err, iam.Conflict):
		return iam.Errorf(iam.Conflict, "%w", failure(http.StatusConflict, "InvalidBucketState", "%v", err))
	case err != nil:
		return err
	}
	x.audited = true
	x.begin(status)
	return nil
}

func (x *exchange) recordNewBucket() error {
	if err := iam.CheckBucketName(x.target.bucket); err != nil {
		return invalid("InvalidBucketName", "%v", err)
	}
	lock := x.header.Get(bucketLockHeader)
	if lock != "" && !strings.EqualFold(lock, "true") {
		return invalid("InvalidArgument", "%s is true or false", bucketLockHeader)
	}
	return x.changed(http.StatusOK, x.Authority.CreateBucket(x.request.Context(), x.caller, x.bucketCall(), lock != ""))
}

func (x *exchange) recordedBuckets() (list bucketList, err error) {
	buckets, err := x.Authority.Buckets(x.request.Context())
	if err == nil && x.UpstreamIsAway && len(buckets) == 0 {
		// An empty list would pass for a store without buckets. Existing records are listed, since their Denies hold.
		return list, errUpstreamIsAway()
	}
	list.Prefix = x.query.Get("prefix")
	for _, bucket := range buckets {
		if strings.HasPrefix(bucket.Name, list.Prefix) {
			listed := listedBucket{Name: bucket.Name, CreationDate: bucket.Created.Format("2006-01-02T15:04:05.000Z")}
			list.Buckets.Bucket = append(list.Buckets.Bucket, listed)
		}
	}
	return list, err
}

func (x *exchange) recordedHead(authority.Bucket) error {
	x.begin(http.StatusOK)
	return nil
}

// recordedLocation gives the empty location, which stands for us-east-1.
func (x *exchange) recordedLocation(authority.Bucket) error {
	return x.reply(encode("LocationConstraint", ""))
}

func (x *exchange) recordedTags(authority.Bucket) error {
	return missing(iam.NotFound, "NoSuchTagSet", "the bucket has no tags")
}

// emptyListing answers a listing of objects, versions or uploads, whose document has this root.
func emptyListing(root string) func(*exchange, authority.Bucket) error {
	return func(x *exchange, bucket authority.Bucket) error {
		return x.reply(encode(root, struct {
			Name        string
			KeyCount    int
			IsTruncated bool
		}{Name: bucket.Name}))
	}
}

type versioningConfiguration struct {
	XMLName xml.Name `xml:"VersioningConfiguration"`
	Status  string   `xml:",omitempty"`
}

func (x *exchange) recordedVersioning(bucket authority.Bucket) error {
	return x.reply(encode("VersioningConfiguration", versioningConfiguration{Status: bucket.Versioning}))
}

func (x *exchange) putVersioning() error {
	if x.Upstream != nil {
		return x.putDocument()
	}
	if err := x.authorize(); err != nil {
		return err
	}
	asked, err := readDocument[versioningConfiguration](x, maxSmallDocument)
	if err != nil {
		return err
	}
	if asked.Status != authority.VersioningEnabled && asked.Status != authority.VersioningSuspended {
		return invalid("IllegalVersioningConfigurationException", "the Status of versioning is Enabled or Suspended")
	}
	err = x.Authority.SetBucketVersioning(x.request.Context(), x.caller, x.bucketCall(), asked.Status)
	return x.changed(http.StatusOK, err)
}

type lockConfiguration struct {
	XMLName           xml.Name `xml:"ObjectLockConfiguration"`
	ObjectLockEnabled string
	Rule              *lockRule
}

type lockRule struct{ DefaultRetention iam.Retention }

func (x *exchange) recordedLock(bucket authority.Bucket) error {
	if !bucket.ObjectLock {
		return missing(iam.NotFound, "ObjectLockConfigurationNotFoundError", "the bucket has no object lock")
	}
	configuration := lockConfiguration{ObjectLockEnabled: "Enabled"}
	if bucket.Retention != nil {
		configuration.Rule = &lockRule{*bucket.Retention}
	}
	return x.reply(encode("ObjectLockConfiguration", configuration))
}

func (x *exchange) putLock() error {
	if x.Upstream != nil {
		return x.putDocument()
	}
	if err := x.authorize(); err != nil {
		return err
	}
	asked, err := readDocument[lockConfiguration](x, maxSmallDocument)
	if err != nil {
		return err
	}
	if asked.ObjectLockEnabled != "Enabled" {
		return invalid("MalformedXML", "ObjectLockEnabled must be Enabled")
	}
	var rule *iam.Retention
	if asked.Rule != nil {
		rule = &asked.Rule.DefaultRetention
		onePeriod := min(rule.Days, rule.Years) == 0 && max(rule.Days, rule.Years) > 0
		if !onePeriod || rule.Mode != "GOVERNANCE" && rule.Mode != "COMPLIANCE" {
			return invalid("MalformedXML", "a retention is GOVERNANCE or COMPLIANCE, for either Days or Years")
		}
	}
	return x.changed(http.StatusOK, x.Authority.SetBucketRetention(x.request.Context(), x.caller, x.bucketCall(), rule))
}
