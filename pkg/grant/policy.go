package grant

import (
	"slices"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

const (
	arnPrefix  = "arn:aws:s3:::"
	prefixKey  = "s3:prefix"
	versionKey = "s3:versionid"

	getVersion    = "s3:GetObjectVersion"
	listVersions  = "s3:ListBucketVersions"
	deleteVersion = "s3:DeleteObjectVersion"
)

// Policy returns the least identity policy that gives the grants on a server, or nil if there are none.
// It is the same for every release of a product, so backend.Unversioned will do.
func Policy(server *backend.Server, grants []Grant) *policy.Document {
	return document(builder{server: server, grants: Merge(grants)}.statements())
}

// Narrowing is Policy for a key or session. MinIO before 2025-10-15 lets one make itself a key with all of its user's
// rights, unless its policy denies that.
func Narrowing(server *backend.Server, grants []Grant) *policy.Document {
	narrowing := Policy(server, grants)
	if narrowing != nil && server.Calls.Lookup(backend.CreateKey, true).DenyOnly != "" {
		noKeys := policy.Statement{Effect: policy.Deny, Actions: []string{backend.CreateKey}}
		narrowing.Statements = append(narrowing.Statements, noKeys)
	}
	return narrowing
}

// Writer is Policy or Narrowing.
type Writer func(server *backend.Server, grants []Grant) *policy.Document

func document(statements []policy.Statement) *policy.Document {
	if len(statements) == 0 {
		return nil
	}
	return &policy.Document{Version: policy.Version, Statements: statements}
}

// builder writes the statements for merged grants. It gives each verb one statement for all of its places,
// because the policy of a key or session has little room.
type builder struct {
	server *backend.Server
	grants []Grant
	// unsigned says that the statements are for a bucket's policy, to serve unsigned requests.
	unsigned bool
}

func (b builder) statements() []policy.Statement {
	// Stock clients ask where a bucket is, and whether it exists, before they use it.
	opening := allow(bucketARNs(b.grants), "s3:GetBucketLocation", "s3:HeadBucket")
	all := slices.Concat([]policy.Statement{opening}, b.reading(), b.listing(), b.writing(), b.deleting())
	return slices.DeleteFunc(all, func(s policy.Statement) bool { return len(s.Resources) == 0 })
}

func (b builder) reading() []policy.Statement {
	read := allow(objectARNs(b.with(Read)), "s3:GetObject")
	if b.comesWith(getVersion, "s3:GetObject") && b.server.Catalog.ConditionKeys.Has(versionKey) {
		read.Conditions = namesNoVersion()
	}
	return []policy.Statement{read}
}

// listing needs a statement for each bucket that is listed only in part, since a condition binds all resources.
func (b builder) listing() []policy.Statement {
	statements := []policy.Statement{allow(nil, "s3:ListBucket")}
	for _, grant := range b.with(List) {
		bucket, last := arnPrefix+grant.Bucket, &statements[len(statements)-1]
		switch {
		case grant.Prefix == "":
			statements[0].Resources = append(statements[0].Resources, bucket)
		case len(last.Conditions) > 0 && last.Resources[0] == bucket:
			last.Conditions[0].Values = append(last.Conditions[0].Values, grant.Prefix+"*")
		default:
			part := allow([]string{bucket}, "s3:ListBucket")
			part.Conditions = []policy.Condition{
				{Operator: "StringLike", Key: prefixKey, Values: []string{grant.Prefix + "*"}},
			}
			statements = append(statements, part)
		}
	}
	return statements
}

// writing leaves out s3:CreateBucket, although rclone tries that first: on MinIO it also resets an existing bucket.
func (b builder) writing() []policy.Statement {
	objects := objectARNs(b.with(Write))
	return []policy.Statement{allow(objects, "s3:PutObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts")}
}

func (b builder) deleting() []policy.Statement {
	objects := objectARNs(b.with(Delete))
	remove := allow(objects, "s3:DeleteObject")
	switch {
	case !b.comesWith(deleteVersion, "s3:DeleteObject"):
		return []policy.Statement{remove}
	case b.canDeny(deleteVersion):
		// A condition would not do: a batch delete names its versions in the body, where no condition key sees them.
		return []policy.Statement{remove, {Effect: policy.Deny, Actions: []string{deleteVersion}, Resources: objects}}
	default:
		remove.Conditions = namesNoVersion()
		return []policy.Statement{remove}
	}
}

// with returns the grants that have a verb.
func (b builder) with(verb Verbs) []Grant {
	return slices.DeleteFunc(slices.Clone(b.grants), func(g Grant) bool { return !g.Verbs.Has(verb) })
}

func (b builder) call(name string) backend.Call {
	if b.unsigned {
		return b.server.Calls.LookupUnsigned(name)
	}
	return b.server.Calls.Lookup(name, false)
}

// comesWith reports whether the server serves a call on versions to whoever is allowed the plain action.
func (b builder) comesWith(name, plain string) bool {
	call := b.call(name)
	return call.AlsoNeeds == "" && (call.Needs == plain || call.Fallback == plain)
}

// canDeny reports whether a Deny of a call's own action refuses it, although it needs no Allow of that action.
func (b builder) canDeny(name string) bool {
	call := b.call(name)
	return call.DenyOnly == name || call.RefusedByDenyOf == name
}

func allow(resources []string, actions ...string) policy.Statement {
	return policy.Statement{Effect: policy.Allow, Actions: actions, Resources: resources}
}

func namesNoVersion() []policy.Condition {
	return []policy.Condition{{Operator: "StringNotLike", Key: versionKey, Values: []string{"?*"}}}
}

func bucketARNs(grants []Grant) []string {
	arns := Buckets(grants)
	for i, bucket := range arns {
		arns[i] = arnPrefix + bucket
	}
	return arns
}

func objectARNs(grants []Grant) []string {
	arns := make([]string, len(grants))
	for i, grant := range grants {
		arns[i] = arnPrefix + grant.Bucket + "/" + grant.Prefix + "*"
	}
	return arns
}
