package access_test

import (
	"strings"
	"testing"

	"github.com/rcadm/rcadm/pkg/access"
)

func TestRowsSayWhereARightReallyHolds(t *testing.T) {
	for text, want := range map[string]string{
		"Allow GetObject a/in/*; Allow ListBucket a StringLike|s3:prefix|in/*,out/*": "+read, list on a/in/*; " +
			"+list on a/out/*",
		"Allow ListBucket a StringLike|s3:prefix|in/":   `+list on a, if s3:prefix StringLike "in/"`,
		"Allow ListBucket a StringEquals|s3:prefix|x/*": `+list on a, if s3:prefix StringEquals "x/*"`,
		"Allow GetObject a/${aws:username}/*":           "+read on a/bob/*",
		"Allow GetObject a/${aws:userid}/*": "+read on a/${aws:userid}/* " +
			"(literally: the variable has no value)",
	} {
		bob := access.Identity{Type: "user", Name: "bob"}
		old := office(rustfs(), "Allow GetObject b/*", "bob")
		current := office(rustfs(), "Allow GetObject b/*; "+text, "bob")
		got := inWords(access.NewEngine(today()).Compare(old.Sets()[bob], current.Sets()[bob]))
		if got != "wider: "+want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestConditionsNameEveryValue(t *testing.T) {
	const pin = " ForAllValues:StringEquals|jwt:sub|${jwt:sub}"
	for text, want := range map[string]string{
		"Allow GetObject a/* StringLike|jwt:sub|main*" + pin: `+read on a, if jwt:sub matches "main*"`,
		"Allow GetObject a/* StringEquals|jwt:sub|x,y" + pin: `` +
			`+read on a, if jwt:sub is "x"; +read on a, if jwt:sub is "y"`,
		"Allow GetObject a/* StringEquals|jwt:sub|x" + pin + "; Allow GetObject a/* StringEquals|jwt:sub|y" + pin: `` +
			`+read on a, if jwt:sub is "x"; +read on a, if jwt:sub is "y"`,
		"Allow GetObject a/* StringLike|jwt:sub|m*" + pin + "; Deny GetObject a/* StringEquals|jwt:sub|me,you": `` +
			`+read on a, if jwt:sub matches "m*" but not "me"`,
		"Allow GetObject a/* StringEquals|jwt:sub|1,2,3,4,5,6": `` +
			`+read on a, if jwt:sub StringEquals "1", "2", "3", "4", "5", "6"`,
	} {
		role := access.Identity{Type: access.TypeRole, Name: "ci"}
		old, current := office(bundled(), "Allow GetObject b/*"), office(bundled(), "Allow GetObject b/*")
		current.State.Policies["ci"] = rules(text)
		old.State.Policies["ci"] = rules("Deny GetObject c/*")
		old.Roles = []access.Role{{Name: "ci", Policies: []string{"ci"}}}
		current.Roles = old.Roles
		got := inWords(access.NewEngine(today()).Compare(old.Sets()[role], current.Sets()[role]))
		if got != "wider: "+want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestALossDoesNotContradictItself(t *testing.T) {
	const listing = "Allow ListBucket a @* StringLike|s3:prefix|pub*"
	old, current := rules(listing), rules(listing+"; Deny ListBucketVersions a @*")
	const want = `-list versions on a, without credentials, if s3:prefix StringLike "pub*"`
	if got := inWords(access.CompareBucketPolicies(old, current, today(), rustfs())); !strings.HasSuffix(got, want) {
		t.Error(got)
	}
}
