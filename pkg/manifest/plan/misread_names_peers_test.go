//go:build peers

package plan_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// RustFS's export lacks the policies of such a name if the name without its ending has some, and otherwise fails.
func TestApplyRevokesThePoliciesOfANameThatEndsInJSON(t *testing.T) {
	for kind, start := range realServers() {
		for _, twin := range []string{"[diagnostics]", "[]"} {
			r := newRig(t, start)
			r.apply("version: 1\nbuckets: {books: {}}\ngroups: {team: {policies: [diagnostics]}}\n" +
				"users: {svc: {secret: {env: A}, policies: " + twin + "}}")
			// Another client made these.
			succeed(t, r.Writer().PutUser(t.Context(), "svc.json", givenSecret, iam.Enabled))
			succeed(t, r.Writer().PutMembers(t.Context(), "team.json", []string{"svc"}))
			for _, holder := range []client.Holder{{User: "svc.json"}, {Group: "team.json"}} {
				must(r.AttachPolicies(t.Context(), holder, "readwrite"))(t)
			}
			backup, err := plan.Export(t.Context(), r.Client, plan.ExportOptions{Format: plan.ZipWithSecrets})
			said := strings.Join(backup.Notes, "\n")
			if err != nil {
				said = iam.AsError(err).Hint
			}
			if strings.Contains(said, ".json") != (kind == "rustfs") {
				t.Errorf("on %s, the backup says %q, with the error %v", kind, said, err)
			}

			mayWrite := func(user string) bool {
				return r.serves(aws.Credentials{AccessKeyID: user, SecretAccessKey: givenSecret}, http.MethodPut, "books/x")
			}
			if !mayWrite("svc.json") || !mayWrite("svc") {
				t.Fatalf("on %s, the policies do not work", kind)
			}
			r.apply("version: 1\nusers: {svc.json: {policies: []}}\ngroups: {team.json: {policies: []}}")
			if mayWrite("svc.json") || mayWrite("svc") {
				t.Errorf("on %s, with %s for the twin, a policy was not revoked", kind, twin)
			}
			_, err = r.AddUser(t.Context(), client.NewUser{Name: "new.json"})
			if (err != nil) != (kind == "rustfs") {
				t.Errorf("on %s, adding such a user has the error %v", kind, err)
			}
		}
	}
}

func TestAGroupWhoseNameBreaksTheListingIsExplained(t *testing.T) {
	for kind, start := range realServers() {
		r := newRig(t, start)
		succeed(t, r.Writer().PutMembers(t.Context(), "team.json", nil))
		must(r.AttachPolicies(t.Context(), client.Holder{Group: "team.json"}, "readwrite"))(t)
		_, err := r.State(t.Context(), client.StateOptions{})
		if (err != nil && strings.Contains(iam.AsError(err).Hint, ".json")) != (kind == "rustfs") {
			t.Errorf("on %s, the error is %v", kind, err)
		}
		succeed(t, r.RemoveGroup(t.Context(), "team.json"))
		must(r.State(t.Context(), client.StateOptions{}))(t)
	}
}
