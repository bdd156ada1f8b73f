package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// withUnreadBuckets is what a caller without s3:GetBucketPolicy sees. Ann may write to ledger, and bob may do nothing.
func withUnreadBuckets(server *backend.Server) *access.Snapshot {
	snapshot := office(server, "Allow PutObject ledger/*", "ann")
	snapshot.State.Users["bob"] = iam.User{Name: "bob", Status: iam.Enabled}
	for _, name := range []string{"gallery", "ledger"} {
		snapshot.State.Buckets[name] = iam.Bucket{Name: name, PolicyHidden: true}
	}
	return snapshot
}

func TestWhoCanSaysWhatRestsOnAnUnreadBucketPolicy(t *testing.T) {
	const (
		unread    = ` [depends on the policy of bucket "ledger", which could not be read]`
		ann       = "user ann > group staff > policy staff > statement 1"
		anonymous = "anonymous > policy of bucket ledger" + unread
	)
	for server, want := range map[*backend.Server][]string{
		minio():   {ann + " []", anonymous},
		bundled(): {ann + unread, anonymous},
		rustfs():  {ann + unread, "user bob > policy of bucket ledger" + unread, anonymous},
	} {
		question := access.Question{Action: "s3:PutObject", Resource: "s3://ledger"}
		var got []string
		for _, holder := range must.Get(withUnreadBuckets(server).WhoCan(question))(t).Identities {
			got = append(got, fmt.Sprint(holder.Path, " ", holder.Conditions))
		}
		if !slices.Equal(got, want) {
			t.Errorf("on %s got\n%s\nwant\n%s", server.Title(), strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestADenyThatAnUnreadBucketPolicyMayPassIsNoCondition(t *testing.T) {
	snapshot := withUnreadBuckets(rustfs())
	snapshot.State.Policies["staff"] = rules("Allow PutObject ledger/*; Deny PutObject ledger/*")
	holders := must.Get(snapshot.WhoCan(access.Question{Action: "s3:PutObject", Resource: "s3://ledger"}))(t).Identities
	if ann := holders[0]; ann.Name != "ann" || len(ann.Conditions) != 1 {
		t.Errorf("%s is listed with the conditions %q", ann.Name, ann.Conditions)
	}
}

func TestWhoCanOfEveryBucketDoesNotRuleOutThatAnUnreadOneIsPublic(t *testing.T) {
	roster := must.Get(withUnreadBuckets(minio()).WhoCan(access.Question{Action: "s3:PutObject"}))(t)
	const want = "Not seen: the policy of 2 buckets (gallery, ledger), which needs s3:GetBucketPolicy."
	if !slices.Contains(roster.Notes, want) {
		t.Errorf("got %q", roster.Notes)
	}
}

func TestAnUnreadBucketPolicyHidesNoRightThatAUserHolds(t *testing.T) {
	for _, server := range []*backend.Server{rustfs(), bundled()} {
		snapshot := withUnreadBuckets(server)
		summary := access.NewEngine(today()).Summarize(snapshot.SetOf(must.Get(snapshot.Find("ann"))(t)))
		if !strings.Contains(fmt.Sprint(summary.Rights), "write on ledger") {
			t.Errorf("on %s ann has only %s", server.Title(), summary.Rights)
		}
		if !strings.Contains(summary.Doubt, "gallery, ledger") {
			t.Errorf("on %s the doubt is %q", server.Title(), summary.Doubt)
		}
	}
}
