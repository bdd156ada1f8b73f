package translate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// expand turns the short form of some statements into a policy: "Allow GetObject,admin:Heal on b/*; Deny ...".
// A statement may end in "if OPERATOR KEY VALUE", and "not" may stand before its actions or in place of "on".
func expand(text string) *policy.Document {
	document := &policy.Document{Version: policy.Version}
	for part := range strings.SplitSeq(text, "; ") {
		words := strings.Fields(part)
		s := policy.Statement{Effect: policy.Effect(words[0])}
		actions := &s.Actions
		if words[1] == "not" {
			actions, words = &s.NotActions, words[1:]
		}
		for action := range strings.SplitSeq(words[1], ",") {
			if action != "*" && !strings.Contains(action, ":") {
				action = "s3:" + action
			}
			*actions = append(*actions, action)
		}
		for words = words[2:]; len(words) > 0; {
			if words[0] == "if" {
				condition := policy.Condition{Operator: words[1], Key: words[2], Values: words[3:4]}
				s.Conditions = append(s.Conditions, condition)
				words = words[4:]
				continue
			}
			resources := &s.Resources
			if words[0] == "not" {
				resources = &s.NotResources
			}
			for path := range strings.SplitSeq(words[1], ",") {
				*resources = append(*resources, "arn:aws:s3:::"+path)
			}
			words = words[2:]
		}
		document.Statements = append(document.Statements, s)
	}
	return document
}

func server(tb testing.TB, name string) *backend.Server { return must.Get(backend.Parse(name))(tb) }

func text(tb testing.TB, document *policy.Document) string {
	return string(must.Get(json.Marshal(document))(tb))
}

func TestRules(t *testing.T) {
	const noVersion = " if StringNotLike s3:versionid ?*"
	for _, c := range []struct {
		from, to, source, want string
		rule                   translate.Rule
		relation               access.Relation
	}{
		{"minio", "rustfs", "Allow PutObject on b/*", "Allow PutObject on b/*", "", access.Equal},
		{"minio", "rustfs", "Allow GetBucketLocation on b/*", "Allow GetBucketLocation on b/*,b",
			"bucket", access.Equal},
		{"minio", "rustfs", "Allow GetBucketLocation,PutObject on *-prod/*",
			"Allow GetBucketLocation,PutObject on *-prod/*; Allow GetBucketLocation on *-prod", "bucket", access.Equal},
		{"rustfs", "minio", "Allow GetBucketLocation,PutObject on b/*", "Allow GetBucketLocation,PutObject on b/?*",
			"bucket", access.Equal},
		{"minio", "rustfs", "Allow GetObject,DeleteObject on b/*",
			"Allow GetObject,GetObjectVersion,DeleteObject,DeleteObjectVersion on b/*", "versions", access.Equal},
		{"minio", "rustfs", "Allow DeleteObjectVersion,PutObject on b/*", "Allow PutObject on b/*",
			"versions", access.Equal},
		{"minio", "rustfs", "Allow s3:* on b/*,b; Deny DeleteObject on b/*",
			"Allow s3:*,ForceDeleteBucket on b/*,b; Deny DeleteObject,DeleteObjectVersion on b/*",
			"versions", access.Equal},
		{"rustfs", "minio", "Allow GetObject on b/*", "Allow GetObject on b/*" + noVersion, "versions", access.Equal},
		{"rustfs", "minio", "Allow DeleteObject on b/*", "Allow DeleteObject on b/*; Deny DeleteObjectVersion on b/*",
			"versions", access.Equal},
		{"rustfs", "minio", "Allow DeleteObject on b/*; Allow DeleteObjectVersion on b/tmp/*",
			"Allow DeleteObject on b/*; Allow DeleteObjectVersion on b/tmp/*; Deny DeleteObjectVersion not b/tmp/*",
			"versions", access.Equal},
		{"rustfs", "minio", "Allow ListBucket on b", "Allow ListBucket on b", "", access.Wider},
		{"rustfs", "minio", "Allow s3:* on b,b/*", "Allow s3:* on b,b/*; Deny ForceDeleteBucket on b,b/*",
			"force-delete", access.Equal},
		{"rustfs", "minio@2025-01-20", "Allow PutObject on b/*",
			"Allow PutObject on b/*; Deny PutObject on b/* if Null s3:object-lock-legal-hold false",
			"upload", access.Equal},
		{"minio", "rustfs", "Allow s3:*ObjectRetention on b/*", "Allow GetObjectRetention,PutObjectRetention on b/*",
			"wildcard", access.Equal},
		{"minio", "rustfs", "Allow * on b/x/*", "Allow s3:* on b/x/*", "wildcard", access.Narrower},
		{"minio", "rustfs", "Allow PutLifecycleConfiguration on b", "Allow PutBucketLifecycle on b",
			"rename", access.Equal},
		{"minio", "rustfs", "Allow PutObject on b/${ldap:username}/*", "Allow PutObject on b/${aws:username}/*",
			"rename", access.Equal},
		{"rcadm", "rustfs", "Allow GetBucketPolicy,admin:Heal on b", "Allow GetBucketPolicy on b; Allow admin:Heal",
			"split", access.Equal},
		{"rustfs", "minio", "Allow PutObject,PutObjectAcl on b/*; Allow sts:AssumeRole", "Allow PutObject on b/*",
			"drop", access.Equal},
		{"rustfs", "minio", "Allow PutObject on b/* if StringEqualsIfExists s3:x-amz-storage-class STANDARD",
			"Allow PutObject on b/* if StringEquals s3:x-amz-storage-class STANDARD; " +
				"Allow PutObject on b/* if Null s3:x-amz-storage-class true", "split", access.Equal},
		{"rustfs", "minio", "Allow PutObject on b/*; Deny PutObject on b/p/* if StringEquals s3:x-amz-acl public-read",
			"Allow PutObject on b/*; Deny PutObject on b/p/*", "drop", access.Narrower},
		{"rcadm", "minio", "Allow admin:Heal,admin:GetUser; Deny admin:GetUser on b/${ldap:username}/*",
			"Allow admin:Heal,admin:GetUser; Deny admin:GetUser", "drop", access.Equal},
		{"minio", "rcadm", "Allow GetBucketPolicy on b if StringEquals aws:groups ops",
			"Allow GetBucketPolicy on b if StringEquals jwt:groups ops", "rename", access.Equal},
	} {
		t.Run(c.from+" "+c.source, func(t *testing.T) {
			got := must.Get(translate.Policy(expand(c.source), server(t, c.from), server(t, c.to), time.Time{}))(t)
			if !policy.Equal(got.Document, expand(c.want)) {
				t.Errorf("got %s", text(t, got.Document))
			}
			named := slices.ContainsFunc(got.Rewrites, func(r translate.Rewrite) bool { return r.Rule == c.rule })
			if named == (c.rule == "") || c.rule == "" && len(got.Rewrites) > 0 {
				t.Errorf("the rewrites are %v", got.Rewrites)
			}
			if got.Relation != c.relation {
				t.Errorf("it is %s: gains %v, loses %v", got.Relation, got.Gains, got.Losses)
			}
		})
	}
}

func TestNotActionIsSpelledOutForAServerThatItBreaks(t *testing.T) {
	source := expand("Allow not DeleteBucket,PutObject on b,b/*")
	got := must.Get(translate.Policy(source, server(t, "rustfs"), server(t, "minio"), time.Time{}))(t)
	if strings.Contains(text(t, got.Document), "NotAction") || got.Relation != access.Equal {
		t.Errorf("%s gains %v and loses %v", text(t, got.Document), got.Gains, got.Losses)
	}
}

func TestTheTargetTakesAStatementWithSeveralConditions(t *testing.T) {
	for _, c := range []struct{ from, source string }{
		{"rcadm", "Allow s3:* on b/* if Null s3:x-amz-server-side-encryption true " +
			"if StringEquals s3:object-lock-legal-hold ON"},
		{"rustfs", "Allow GetObject on b/* if Null s3:ExistingObjectTag/red false " +
			"if StringEqualsIfExists s3:ExistingObjectTag/red 1"},
	} {
		if _, err := translate.Policy(expand(c.source), server(t, c.from), server(t, "minio"), time.Time{}); err != nil {
			t.Errorf("%s: %v", c.source, err)
		}
	}
}

// Each trip here starts from the text alone, as on the way to a new server.
func TestThereAndBackGivesTheSameText(t *testing.T) {
	for _, c := range []struct{ from, to, source string }{
		{"minio", "rustfs", "Allow ListBucket,GetObject,PutObject,DeleteObject on b,b/*"},
		{"minio", "rustfs", "Allow s3:* on b,b/*; Deny DeleteObject,PutLifecycleConfiguration on b,b/*"},
		{"rustfs", "minio", "Allow GetObject,PutObject,DeleteObject on b/*"},
		{"rustfs", "minio", "Allow s3:* on b/*"},
	} {
		from, to := server(t, c.from), server(t, c.to)
		there := must.Get(translate.Policy(expand(c.source), from, to, time.Time{}))(t).Document
		back := must.Get(translate.Policy(there, to, from, time.Time{}))(t).Document
		if policy.Equal(there, back) || !policy.Equal(back, expand(c.source)) {
			t.Errorf("%s became %s and then %s", c.source, text(t, there), text(t, back))
		}
	}
}

func TestSamplePoliciesStopGrowingAfterOneTrip(t *testing.T) {
	minio, rustfs := server(t, "minio"), server(t, "rustfs")
	files := must.Get(filepath.Glob("../../../internal/testkit/differential/testdata/policies/*.json"))(t)
	if len(files) == 0 {
		t.Fatal("there are no sample policies")
	}
	for _, file := range files {
		source := must.Get(policy.Parse(must.Get(os.ReadFile(file))(t)))(t)
		for _, way := range [][2]*backend.Server{{minio, rustfs}, {rustfs, minio}} {
			trip := func(document *policy.Document) *policy.Document {
				there := must.Get(translate.Policy(document, way[0], way[1], time.Time{}))(t).Document
				return must.Get(translate.Policy(there, way[1], way[0], time.Time{}))(t).Document
			}
			if once := trip(source); len(text(t, trip(once))) > len(text(t, once)) {
				t.Errorf("%s grows on %s from %s to %s", file, way[0], text(t, once), text(t, trip(once)))
			}
		}
	}
}
