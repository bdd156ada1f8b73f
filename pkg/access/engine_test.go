package access_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

func compareRules(oldServer *backend.Server, old string, newServer *backend.Server, current string) access.Comparison {
	return access.NewEngine(today()).
		Compare(access.PolicySet(oldServer, rules(old)), access.PolicySet(newServer, rules(current)))
}

func TestCompareOnOneServer(t *testing.T) {
	const home = "Allow GetObject home/${aws:username}/*"
	for _, c := range []struct{ old, current, want string }{
		{"Allow GetObject a/*", "Allow GetObject a/?,a/??*", "equal"},
		{"Allow GetObject !a/*", "Allow GetObject *; Deny GetObject a/*", "equal"},
		{"Allow GetObject a/*", "Allow GetObject a/*,b/*,c/x/*", "wider: +read on b; +read on c/x/*"},
		{"Allow GetObject a/*", "Allow PutObject a/*", "different: +write on a; -read on a"},
		{"Allow GetObject a/x/*", "Allow GetObject *", "wider: +read on every bucket except a/x/*"},
		{"Allow GetObject a/*", "Allow GetObject a/*; Deny GetObject *.key", "narrower: -read on a/*.key"},
		{"Allow PutObject a/x", "Allow PutObject a/x,a/dir/", "equal"},
		{"", "Allow admin:ListUsers -", "wider: +administer (admin:ListUsers)"},
		{"Allow GetObject a/*", "Allow GetObject,GetNewThing a/*", "wider: +other (s3:GetNewThing) on a"},
		{"Allow PutObject a/*", "Allow PutObject,PutObjectRetention a/*",
			"wider: +write metadata on a; +write on a, if the upload also sets a lock"},

		{"Allow GetObject a/* IpAddress|aws:SourceIp|10.0.0.0/8",
			"Allow GetObject a/* IpAddress|aws:SourceIp|10.0.0.0/9,10.128.0.0/9", "equal"},
		{"Allow ListBucket a NumericLessThan|s3:max-keys|10", "Allow ListBucket a NumericLessThanEquals|s3:max-keys|9",
			"equal"},
		{"", "Allow GetObject a/* DateLessThan|aws:CurrentTime|2029-01-01T00:00:00Z", "equal"},
		{"Allow GetObject a/* Bool|aws:SecureTransport|true",
			"Allow GetObject a/*; Deny GetObject * Bool|aws:SecureTransport|false", "equal"},
		{"Allow GetObject a/* Bool|aws:SecureTransport|true", "Allow GetObject a/*",
			`wider: +read on a, unless aws:SecureTransport Bool "true"`},
		{"", "Allow GetObject a/* StringEquals|aws:Referer|x StringEquals|aws:Referer|y", "equal"},
		{"", "Allow GetObject a/* StringEquals|jwt:groups|x StringLike|jwt:groups|y",
			`wider: +read on a, if jwt:groups StringEquals "x" and jwt:groups StringLike "y"`},

		{"", "Allow GetObject home/*; Deny GetObject home/${aws:username}/* StringNotEquals|aws:username|admin",
			`wider: +read on home except home/${aws:username}/*; +read on home, if aws:username is "admin"`},
		{"Allow GetObject home/*", home, "narrower: -read on home except home/${aws:username}/*"},
		{"Allow GetObject home/*; Deny GetObject home/admin/*",
			"Allow GetObject home/*; Deny GetObject home/admin/*; " + home, "equal"},
		{"Allow GetObject !home/admin/*", "Allow GetObject !home/admin/*; " + home,
			`wider: +read on home/admin/*, if aws:username is "admin"`},
	} {
		if got := inWords(compareRules(rustfs(), c.old, rustfs(), c.current)); got != c.want {
			t.Errorf("from %q to %q:\n got %s\nwant %s", c.old, c.current, got, c.want)
		}
	}
}

func TestCompareAcrossServers(t *testing.T) {
	const noVersions = "Allow GetObject a/*; Deny GetObject * StringLike|s3:versionid|?*"
	for _, c := range []struct{ onMinIO, onRustFS, want string }{
		{"Allow GetObject a/*", "Allow GetObject a/*", "narrower: -read versions on a"},
		{"Allow GetObject a/x/*", "Allow GetObject,GetObjectVersion a/x/*", "equal"},
		{noVersions, "Allow GetObject a/*", "equal"},
		{"Allow ListBucket a/*", "Allow ListBucket,ListBucketVersions,HeadBucket a", "equal"},
		{"Allow GetLifecycleConfiguration a", "Allow GetBucketLifecycle a", "equal"},
		{"Allow s3:* a/*", "Allow s3:*,ForceDeleteBucket a,a/*", "equal"},
		{"Allow s3:* a/?*; Deny DeleteObject *", "Allow s3:* a/?*; Deny DeleteObject *",
			"wider: +destroy versions on a/?*"},
	} {
		if got := inWords(compareRules(minio(), c.onMinIO, rustfs(), c.onRustFS)); got != c.want {
			t.Errorf("from %q to %q:\n got %s\nwant %s", c.onMinIO, c.onRustFS, got, c.want)
		}
	}
}

// numbered repeats a text with each number in place of "#".
func numbered(text, separator string, count int) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func TestLargePoliciesStayWithinTheWorkLimit(t *testing.T) {
	for name, statement := range map[string]string{
		"independent keys": "Allow GetObject a/* StringEquals|s3:ExistingObjectTag/a#|x " +
			"StringLike|s3:ExistingObjectTag/b#|y*",
		"floating folders": "Allow GetObject a/*/project-#/*",
		"two wildcards":    "Allow GetObject a/*/logs-#/*.gz",
		"suffixes":         "Allow GetObject a/*.type#",
		"groups":           "Allow GetObject a/* ForAnyValue:StringEquals|jwt:groups|team-#",
		"listed prefixes":  "Allow ListBucket a StringLike|s3:prefix|team-#/*",
	} {
		got := compareRules(rustfs(), numbered(statement, "; ", 100), rustfs(), numbered(statement, "; ", 101))
		if got.Relation != access.Wider {
			t.Errorf("%s: got %s (%s)", name, got.Relation, got.Doubt)
		}
	}
}

func TestNoPairOfSamplePoliciesIsUnknown(t *testing.T) {
	var documents []*policy.Document
	for _, path := range must.Get(filepath.Glob("../../internal/testkit/differential/testdata/policies/*.json"))(t) {
		documents = append(documents, must.Get(policy.Parse(must.Get(os.ReadFile(path))(t)))(t))
	}
	if len(documents) < 30 {
		t.Fatalf("only %d samples were found", len(documents))
	}
	engine, oldServer, newServer := access.NewEngine(today()), minio(), rustfs()
	for _, old := range documents {
		for _, current := range documents {
			got := engine.Compare(access.PolicySet(oldServer, old), access.PolicySet(newServer, current))
			if got.Doubt != "" {
				t.Errorf("from %v to %v: %s", old.Statements, current.Statements, got.Doubt)
			}
		}
	}
}

func TestAThousandBucketPoliciesStayWithinTheWorkLimit(t *testing.T) {
	snapshot := office(rustfs(), numbered("Allow s3:* team-#,team-#/*", "; ", 400), "ann")
	for i := range 1000 {
		name := fmt.Sprint("site-", i)
		snapshot.State.Buckets[name] = iam.Bucket{Name: name, Policy: rules("Allow GetObject " + name + "/* @*")}
	}
	summary := access.NewEngine(today()).Summarize(snapshot.GroupSet("staff"))
	if rows := access.Rows(summary.Rights); summary.Doubt != "" || len(rows) != 1+400+1000 {
		t.Errorf("got %d rows (%s)", len(rows), summary.Doubt)
	}
}

func TestWhatCannotBeProvedIsUnknownAndNotWithin(t *testing.T) {
	const everything = "Allow GetObject *"
	unreadable, _ := policy.DecodeBucket([]byte(`{"Statement":[{"Forbid":1}]}`))
	for want, document := range map[string]*policy.Document{
		"work limit":     rules("Allow GetObject a/*x" + strings.Repeat("?", 40)),
		"${aws:Referer}": rules("Allow GetObject a/${aws:Referer}"),
		"not understood": rules("Allow GetObject a/* StringSoundsLike|aws:Referer|x"),
		"wildcard":       rules("Allow GetObject a/* StringLike|aws:SourceIp|10.*"),
		"outside ASCII":  rules("Allow GetObject a/* StringEqualsIgnoreCase|aws:Referer|é"),
		"cannot be read": unreadable,
	} {
		engine := access.NewEngine(today())
		set, limit := access.PolicySet(minio(), document), access.PolicySet(minio(), rules(everything))
		if got := engine.Compare(limit, set); got.Relation != access.Unknown || !got.MayGain() {
			t.Errorf("%s: got %s", want, got.Relation)
		}
		_, err := engine.Excess(set, limit)
		if !errors.Is(err, access.ErrUnknown) || !strings.Contains(err.Error(), want) || engine.Within(set, limit) {
			t.Errorf("%s: got the error %v", want, err)
		}
		if got := engine.Compare(set, set); got.Relation != access.Equal {
			t.Errorf("%s: against itself, got %s", want, got.Relation)
		}
	}
}

func TestNarrowsAsMuch(t *testing.T) {
	const all = "Allow s3:* *"
	for _, c := range []struct {
		user, inner, outer string
		want               bool
	}{
		{"", "Allow GetObject a/b*", "Allow s3:* a/*", true},
		{"", "Allow GetObject a*", "Allow s3:* a/*", false},
		{"", "Allow GetObject a/2030/x.csv", "Allow GetObject a/*/*.csv", true},
		{"", "Allow GetObject a/public/*", all + "; Deny GetObject a/private/*", true},
		{"", "Allow GetObject a/p*", all + "; Deny GetObject a/private/*", false},
		{"", "Allow GetObject * IpAddress|aws:SourceIp|10.1.0.0/16", all + " IpAddress|aws:SourceIp|10.0.0.0/8", true},
		{"", "Allow DeleteObject *", all + "; Deny DeleteObjectVersion *", false},
		{"", "Allow GetObject *", all + "; Deny admin:CreateServiceAccount -", false},
		{"", "Allow ListBucket a", all + "; Deny ListAllMyBuckets *", false},
		{"", "Allow GetObject a/*", all + "; Deny ListAllMyBuckets *", true},
		{"", "Allow * a/*", all, false},
		{"", "Allow PutObject b/folder/", "Allow s3:* a/*", false},
		{"", "Allow PutObject b/* StringLike|s3:versionid|?*", "Allow s3:* a/*", false},
		{"", "Allow GetObject Old_Name/*", "Allow s3:* a/*", false},
		{"ann", "Allow GetObject home/ann/*", "Allow s3:* home/${aws:username}/*", true},
		{"bob", "Allow GetObject home/ann/*", "Allow s3:* home/${aws:username}/*", false},
		{"", "Allow GetObject home/ann/*", "Allow s3:* home/${aws:username}/*", false},
	} {
		got := access.NarrowsAsMuch(backend.Unversioned(backend.MinIO), c.user, rules(c.inner), rules(c.outer))
		if got != c.want {
			t.Errorf("%q within %q for %q: got %v", c.inner, c.outer, c.user, got)
		}
	}
	some := rules(all)
	if !access.NarrowsAsMuch(bundled(), "", some, nil) || access.NarrowsAsMuch(bundled(), "", nil, some) {
		t.Error("every policy narrows as much as none does, and none does not narrow as much as any")
	}
}

func TestCover(t *testing.T) {
	set := access.PolicySet(rustfs(), rules("Allow PutObject a/*; Deny PutObject a/x/*; "+
		"Allow GetObject a/* Bool|aws:SecureTransport|true; Allow ListBucket a; Allow admin:ListUsers -"))
	for area, want := range map[access.Area]string{
		{Action: "s3:PutObject", Path: "a/y/*"}: "whole",
		{Action: "s3:PutObject", Path: "a/y"}:   "whole",
		{Action: "s3:PutObject", Path: "a"}:     "part",
		{Action: "s3:PutObject"}:                "part",
		{Action: "s3:PutObject", Path: "a/x/*"}: "none",
		{Action: "s3:GetObject", Path: "a"}:     "part",
		{Action: "s3:ListBucket", Path: "a"}:    "whole",
		{Action: "s3:ListBucket", Path: "b"}:    "none",
		{Action: "admin:ListUsers"}:             "whole",
		{Action: "s3:Nonsense"}:                 "error",
	} {
		coverage, err := access.NewEngine(today()).Cover(set, area)
		got := "none"
		switch {
		case err != nil:
			got = "error"
		case coverage.Whole():
			got = "whole"
		case coverage.Inside != nil:
			got = "part"
		}
		if got != want {
			t.Errorf("%+v: got %s (%v), want %s", area, got, err, want)
		}
	}
}

func TestALossOfUploadsWithTagsSaysSoBesideItsCondition(t *testing.T) {
	const uploads = "Allow PutObject a/* StringEquals|aws:Referer|x"
	got := inWords(compareRules(minio(), uploads, bundled(), uploads))
	if !strings.Contains(got, `-write on a, if aws:Referer StringEquals "x", if the upload also sets tags`) {
		t.Errorf("the comparison is %s", got)
	}
}

// The releases differ in whether a narrowed credential needs an Allow for a sign-in by token, which no key makes.
func TestAKeyLosesNoSignInBetweenReleasesOfMinIO(t *testing.T) {
	state := iam.NewState()
	state.Policies["all"] = rules("Allow s3:* *")
	state.Users["bob"] = iam.User{Name: "bob", Status: iam.Enabled, Policies: []string{"all"}}
	state.ServiceAccounts["key"] = iam.ServiceAccount{
		AccessKey: "key", ParentUser: "bob", Status: iam.Enabled, Policy: rules("Allow GetObject a/*"),
	}
	setOn := func(name string) access.Set {
		snapshot := &access.Snapshot{Server: must.Get(backend.Parse(name))(t), State: state}
		return snapshot.SetOf(must.Get(snapshot.Find("key"))(t))
	}
	comparison := access.NewEngine(today()).Compare(setOn("minio@2025-01-20"), setOn("minio"))
	if got := inWords(comparison); strings.Contains(got, "AssumeRoleWithWebIdentity") {
		t.Errorf("the comparison is %s", got)
	}
}
