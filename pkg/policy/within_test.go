package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/pkg/policy"
)

func TestWithin(t *testing.T) {
	allow := func(action, resource string) string {
		return fmt.Sprintf(`{'Effect':'Allow','Action':'%s','Resource':'@%s'}`, action, resource)
	}
	const denyDelete, admin = `{'Effect':'Deny','Action':'s3:DeleteObject','Resource':'@*'}`, `{'Effect':'Allow','Action':'admin:*'}`
	const fromOffice = `'IpAddress':{'aws:SourceIp':'10.0.0.0/8'}`
	everything := allow("s3:*", "*")
	for _, c := range []struct {
		inner, outer string
		want         bool
	}{
		{allow("s3:GetObject", "a/b*"), allow("s3:*", "a/*"), true},
		{allow("s3:*", "a/*"), allow("s3:GetObject", "a/*"), false},
		{allow("s3:GetObject", "a*"), allow("s3:*", "a/*"), false},
		{`{'Effect':'Allow','Action':'s3:GetObject','Resource':['@a/*','@b/*']}`, allow("s3:*", "a/*") + "," + allow("s3:GetObject", "b/*"), true},
		{allow("s3:GetObjectVersion", "*"), allow("s3:GetObjectV*", "*"), false},
		{allow("s3:GetObject", "${aws:username}/a"), allow("s3:*", "${aws:username}/*"), true},
		{allow("s3:GetObject", "${aws:username}/a"), allow("s3:*", "$*"), false},
		{allowIf(fromOffice), everything, true},
		{everything, allowIf(fromOffice), false},
		{everything, everything + "," + denyDelete, false},
		{everything + "," + denyDelete, denyDelete + "," + everything, true},
		{allow("s3:GetObject", "*"), everything + "," + denyDelete, true},
		{allow("s3:DeleteObjectVersion", "*"), everything + "," + denyDelete, false},
		{allow("s3:DeleteObject", "*"), everything + `,{'Effect':'Deny','Action':'s3:DeleteObjectV*','Resource':'@*'}`, false},
		{allow("s3:PutObjectVersionTagging", "*"), everything + `,{'Effect':'Deny','Action':'s3:PutObjectTagging','Resource':'@*'}`, false},
		{allow("s3:GetObject", "*"), everything + `,{'Effect':'Deny','Action':'admin:CreateServiceAccount'}`, false},
		{`{'Effect':'Allow','Action':'admin:GetUser'}`, admin, true},
		{admin, allow("*", "*"), false},
		{allow("*", "*"), everything, false},
		{`{'Effect':'Allow','NotAction':'s3:PutObject','Resource':'@*'}`, everything, false},
		{`{'Effect':'Allow','Action':'s3:GetObject','NotResource':'@a/*'}`, allow("s3:*", "b/*"), false},
	} {
		if got := policy.Within(parse(t, c.inner), parse(t, c.outer)); got != c.want {
			t.Errorf("Within(%s, %s) = %v", c.inner, c.outer, got)
		}
	}
	some, unreadable := parse(t, everything), stored(t, `{"Statement":[{"Forbid":1}]}`)
	if !policy.Within(nil, nil) || !policy.Within(some, nil) || !policy.Within(&policy.Document{}, some) {
		t.Error("everything is within no narrowing, and no statements are within anything")
	}
	if policy.Within(nil, some) || policy.Within(unreadable, some) || policy.Within(some, unreadable) {
		t.Error("no narrowing and an unreadable policy are within nothing")
	}
}

func TestWithinNeverLetsMoreThrough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices string) string {
		all := strings.Fields(choices)
		return all[random.IntN(len(all))]
	}
	generate := func() *policy.Document {
		document := &policy.Document{Version: policy.Version}
		for range 1 + random.IntN(3) {
			s := policy.Statement{
				Effect:    policy.Effect(pick("Allow Allow Allow Deny")),
				Actions:   []string{pick("* s3:* s3:* s3:Get* s3:GetObject s3:GetObjectVersion s3:?etObject s3:ListBucket admin:* admin:GetUser")},
				Resources: []string{"arn:aws:s3:::" + pick("* * a* a a/* a/b* a/b a/? */b ${aws:username}/* ab/*")},
			}
			switch random.IntN(12) {
			case 0:
				s.Actions, s.NotActions = nil, s.Actions
			case 1:
				s.Resources, s.NotResources = nil, s.Resources
			case 2:
				s.Resources = nil
			case 3, 4:
				s.Conditions = []policy.Condition{{Operator: "StringEquals", Key: "aws:username", Values: []string{pick("a ab")}}}
			}
			document.Statements = append(document.Statements, s)
		}
		return document
	}
	contained := 0
	for range 20_000 {
		inner, outer := generate(), generate()
		if !policy.Within(inner, outer) {
			continue
		}
		contained++
		for range 100 {
			bucket, object, _ := strings.Cut(pick("a ab b a/b a/bc a/c ab/b b/b a/../b/b b/../a/b"), "/")
			request := &policy.Request{
				Dialect: policy.Dialect(pick("minio rustfs rcadm")), Bucket: bucket, Object: object, Principal: policy.Principal{Name: pick("a ab")},
				Action: pick("s3:GetObject s3:GetObjectVersion s3:PutObject s3:ListBucket admin:GetUser admin:CreateUser"),
			}
			if inner.Evaluate(request).Allows() && !outer.Evaluate(request).Allows() {
				t.Fatalf("%+v\npasses for within\n%+v\nyet only it allows %+v", inner.Statements, outer.Statements, request)
			}
		}
	}
	if contained < 500 {
		t.Errorf("only %d pairs were within each other, which proves little", contained)
	}
}
