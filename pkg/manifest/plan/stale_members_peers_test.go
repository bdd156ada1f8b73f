//go:build peers

package plan_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// leaveMembers removes members of a group at once, until it lists at least that many who are gone, and returns them.
func (r *rig) leaveMembers(group string, least int) []string {
	for round := range 20 {
		var names []string
		for i := range 12 {
			names = append(names, fmt.Sprintf("gone-%d-%d", round, i))
			succeed(r, r.Writer().PutUser(r.Context(), names[i], givenSecret, iam.Enabled))
		}
		succeed(r, r.Writer().PutMembers(r.Context(), group, names))
		var removals sync.WaitGroup
		for _, name := range names {
			removals.Go(func() {
				if err := r.RemoveUser(r.Context(), name); err != nil {
					r.Errorf("removing %s: %v", name, err)
				}
			})
		}
		removals.Wait()
		if stale := must(r.Group(r.Context(), group))(r).Members; len(stale) >= least {
			return stale
		}
	}
	r.Fatal("overlapping removals no longer leave members behind")
	return nil
}

func TestNoNewUserJoinsAGroupThatListsARemovedOneOfItsName(t *testing.T) {
	start, atHand := peertest.Stores()[policy.RustFS]
	if !atHand {
		t.Skip("only RustFS leaves such members")
	}
	store := start(t)
	r := newRig(t, func(testing.TB) (url, rootUser, rootPassword string) {
		return store.URL, peertest.RootUser, peertest.RootPassword
	})
	const common = "version: 1\nbuckets: {books: {}}\ngroups: {writers: {grants: {books: write}}}\n"
	r.apply(common)
	stale := r.leaveMembers("writers", 5)
	applied, wanted, added, onboarded, unguarded := stale[0], stale[1], stale[2], stale[3], stale[4]

	// A run reads the groups themselves, so it need not wait for the server to reload.
	const users = "users: {%s: {secret: {env: A}}, %s: {secret: {env: A}, groups: [writers]}}"
	r.apply(common + fmt.Sprintf(users, applied, wanted))
	store.Restart()
	must(r.AddUser(t.Context(), client.NewUser{Name: added, SecretKey: givenSecret}))(t)
	app := r.application("app.env", "ro:books")
	app.Name = onboarded
	r.onboard(app)
	succeed(t, r.Writer().PutUser(t.Context(), unguarded, givenSecret, iam.Enabled))

	for name, isMember := range map[string]bool{applied: false, wanted: true, added: false, unguarded: true} {
		own := aws.Credentials{AccessKeyID: name, SecretAccessKey: givenSecret}
		if r.serves(own, http.MethodPut, "books/x") != isMember {
			t.Errorf("whether %s, of %v, may write: %t", name, stale, !isMember)
		}
	}
	if r.serves(r.savedKey("app.env"), http.MethodPut, "books/x") {
		t.Error("the application has the group's rights")
	}
}
