//go:build peers

package plan_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
	"github.com/rcadm/rcadm/pkg/sts"
)

// leaveSession gives a user a session, and removes the user as mc does, which on MinIO leaves the session behind.
func (r *rig) leaveSession(user string) aws.Credentials {
	must(r.AddUser(r.Context(), client.NewUser{Name: user, SecretKey: givenSecret, Policies: []string{"readwrite"}}))(r)
	own := client.Config{Endpoint: r.url, Credentials: credentials.NewStaticCredentialsProvider(user, givenSecret, "")}
	session := must(sts.AssumeRole{Server: own}.Retrieve(r.Context()))(r)
	if !r.serves(session, http.MethodPut, "books/x") {
		r.Fatalf("the session of %s does not work", user)
	}
	removal := must(http.NewRequest(http.MethodDelete, r.url+"/minio/admin/v3/remove-user?accessKey="+user, nil))(r)
	root := aws.Credentials{AccessKeyID: peertest.RootUser, SecretAccessKey: peertest.RootPassword}
	succeed(r, peertest.Sign(removal, nil, root, "s3", time.Now()))
	response, err := peertest.Send(removal)
	succeed(r, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		r.Fatalf("removing %s: %s", user, response.Status)
	}
	return session
}

func TestNoRunRevivesTheSessionsOfARemovedUser(t *testing.T) {
	const text = "version: 1\nusers: {%s: {grants: {books: write}, status: %s}, %s}"
	for kind, start := range realServers() {
		r, source := newRig(t, start), newRig(t, bundled)
		r.apply("version: 1\nbuckets: {books: {}}")
		source.apply(fmt.Sprintf(text, "copied", "enabled", ""))
		for user, reuseName := range map[string]func(){
			"invoices": func() { r.onboard(r.application("app.env", "rw:books")) },
			"alone":    func() { r.apply(fmt.Sprintf(text, "alone", "enabled", "")) },
			"in-bulk":  func() { r.apply(fmt.Sprintf(text, "in-bulk", "enabled", "other: {}")) },
			"disabled": func() {
				r.apply(fmt.Sprintf(text, "disabled", "disabled", "another: {}"))
				r.apply(fmt.Sprintf(text, "disabled", "enabled", ""))
			},
			"copied": func() {
				must(plan.Sync(t.Context(), source.Client, r.Client, plan.CopyOptions{AcceptWider: true}))(t)
			},
		} {
			session := r.leaveSession(user)
			reuseName()
			if r.serves(session, http.MethodPut, "books/x") {
				t.Errorf("on %s, the old session of %s has the new user's rights", kind, user)
			}
		}
	}
}

// rememberServer gives the rig a client with a cache folder.
func (r *rig) rememberServer() {
	r.Client = must(client.New(client.Config{
		Endpoint: r.url, HTTPClient: &http.Client{Transport: r}, CacheFolder: r.TempDir(),
		Credentials: credentials.NewStaticCredentialsProvider(peertest.RootUser, peertest.RootPassword, ""),
	}))(r)
}

// A client that remembers the server looks for rival keys and leftover sessions in one listing.
func TestOnboardRevivesNoSessionOnAServerThatItRemembers(t *testing.T) {
	for kind, start := range realServers() {
		r := newRig(t, start)
		r.rememberServer()
		r.apply("version: 1\nbuckets: {books: {}}")
		session := r.leaveSession("invoices")
		r.onboard(r.application("app.env", "rw:books"))
		if r.serves(session, http.MethodPut, "books/x") {
			t.Errorf("on %s, the old session has the new user's rights", kind)
		}

		unused := r.application("unused.env", "rw:books")
		unused.Name = "unused"
		r.onboard(unused)
		listings := slices.DeleteFunc(r.requests, func(route string) bool { return !strings.HasPrefix(route, "list-") })
		if len(listings) != 1 {
			t.Errorf("on %s, onboarding under a name that was never used called %v", kind, listings)
		}
	}
}

// An import leaves such attachments, if its zip lacks their holders.
func TestNoNewUserOrGroupGetsThePoliciesThatWereLeftUnderItsName(t *testing.T) {
	for kind, start := range realServers() {
		r := newRig(t, start)
		r.apply("version: 1\nbuckets: {books: {}}")
		for _, status := range []iam.Status{iam.Enabled, iam.Disabled} {
			name, leftover := "made-"+string(status), iam.NewState()
			leftover.Users[name] = iam.User{Name: name, Policies: []string{"readwrite"}}
			succeed(t, r.Writer().Import(t.Context(), leftover, false))
			r.apply(fmt.Sprintf("version: 1\nusers: {%s: {secret: {env: A}, status: %s}}", name, status))
			_, _, err := r.SetUserStatus(t.Context(), name, iam.Enabled)
			succeed(t, err)
			if r.serves(aws.Credentials{AccessKeyID: name, SecretAccessKey: givenSecret}, http.MethodPut, "books/x") {
				t.Errorf("on %s, the user %s has a policy that its manifest does not give", kind, name)
			}
		}
		member := aws.Credentials{AccessKeyID: "made-enabled", SecretAccessKey: givenSecret}
		for group, create := range map[string]func(){
			"applied": func() {
				r.apply("version: 1\ngroups: {applied: {}}\nusers: {made-enabled: {groups: [applied]}}")
			},
			"added": func() {
				_, _, err := r.AddGroup(t.Context(), "added", member.AccessKeyID)
				succeed(t, err)
			},
		} {
			leftover := iam.NewState()
			leftover.Groups[group] = iam.Group{Name: group, Policies: []string{"readwrite"}}
			succeed(t, r.Writer().Import(t.Context(), leftover, false))
			create()
			if r.serves(member, http.MethodPut, "books/x") {
				t.Errorf("on %s, the new group %s has a policy", kind, group)
			}
		}
	}
}

// The key is kept, since whoever imported it may have meant it to work. But no run revives it unannounced.
func TestAKeyThatWasImportedWithoutItsUserGainsWhenThatIsMade(t *testing.T) {
	const text = "version: 1\nusers: {invoices: {secret: {env: A}, grants: {books: write}}}"
	for kind, start := range realServers() {
		r, source := newRig(t, start), newRig(t, bundled)
		r.apply("version: 1\nbuckets: {books: {}}")
		source.apply(text)
		leftover := iam.NewState()
		leftover.ServiceAccounts["left-key"] = iam.ServiceAccount{
			AccessKey: "left-key", SecretKey: givenSecret, ParentUser: "invoices", Status: iam.Enabled,
		}
		succeed(t, r.Writer().Import(t.Context(), leftover, false))
		key := aws.Credentials{AccessKeyID: "left-key", SecretAccessKey: givenSecret}

		keyGains := func(change plan.AccessChange) bool {
			return change.MayGain() && change.Identities[0].Parent == "invoices"
		}
		planned := r.plan(text)
		if !slices.ContainsFunc(planned.Access, keyGains) || !strings.Contains(strings.Join(planned.Notes, " "), "left-key") {
			t.Errorf("on %s, the plan has %+v and the notes %q", kind, planned.Access, planned.Notes)
		}
		_, err := plan.Sync(t.Context(), source.Client, r.Client, plan.CopyOptions{})
		if err == nil || !strings.Contains(err.Error(), "key invoices/left-key, which only the target has") {
			t.Errorf("on %s, the copy has the error %v", kind, err)
		}
		if r.serves(key, http.MethodPut, "books/x") {
			t.Errorf("on %s, the key works without its user", kind)
		}
		notes := r.onboard(r.application("app.env", "rw:books")).Notes
		if !r.serves(key, http.MethodPut, "books/x") || !strings.Contains(strings.Join(notes, " "), "left-key") {
			t.Errorf("on %s, the key does not work, or is missing from %q", kind, notes)
		}

		r.options.Prune = true
		r.apply("version: 1")
		succeed(t, r.Writer().Import(t.Context(), leftover, false))
		if r.apply(text); r.serves(key, http.MethodPut, "books/x") {
			t.Errorf("on %s, a run that prunes revived the key", kind)
		}
	}
}

// The second user is added by a client that remembers the server, and so takes another way on MinIO.
func TestAddUserNamesAKeyThatWasImportedWithoutItsUser(t *testing.T) {
	for kind, start := range realServers() {
		r := newRig(t, start)
		r.rememberServer()
		r.apply("version: 1\nbuckets: {books: {}}")
		for _, name := range []string{"first", "second"} {
			key, leftover := aws.Credentials{AccessKeyID: name + "-key", SecretAccessKey: givenSecret}, iam.NewState()
			leftover.ServiceAccounts[key.AccessKeyID] = iam.ServiceAccount{
				AccessKey: key.AccessKeyID, SecretKey: givenSecret, ParentUser: name, Status: iam.Enabled,
			}
			succeed(t, r.Writer().Import(t.Context(), leftover, false))
			added := must(r.AddUser(t.Context(), client.NewUser{Name: name, Policies: []string{"readwrite"}}))(t)
			if !r.serves(key, http.MethodPut, "books/x") || !slices.Equal(added.EarlierKeys, []string{key.AccessKeyID}) {
				t.Errorf("on %s, the key of %s does not work, or is missing from %q", kind, name, added.EarlierKeys)
			}
		}
		r.requests = nil
		added := must(r.AddUser(t.Context(), client.NewUser{Name: "unused"}))(t)
		listings := slices.DeleteFunc(r.requests, func(route string) bool { return !strings.HasPrefix(route, "list-") })
		if len(added.EarlierKeys) > 0 || len(listings) != 1 {
			t.Errorf("on %s, a name that was never used has the keys %q, after %v", kind, added.EarlierKeys, listings)
		}
	}
}
