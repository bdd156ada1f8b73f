package bucket

import (
	"context"
	"slices"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/policy"
)

// SavedPolicy is what SetPolicy did.
type SavedPolicy struct {
	Name   string           `json:"name"`
	Policy *policy.Document `json:"policy"`
	// Anonymous is what Public says of the policy.
	Anonymous []string `json:"anonymous"`
	Changed   bool     `json:"changed"`
	// Caveats name what the policy seems to say and the server will not enforce.
	Caveats []string `json:"caveats"`
}

// SetPolicy is the client's SetBucketPolicy or SetBucketPolicyAsWritten, and also says what the policy does there.
func SetPolicy(
	ctx context.Context, admin *client.Client, name string, document *policy.Document, asWritten bool,
) (SavedPolicy, error) {
	set := admin.SetBucketPolicy
	if asWritten {
		set = admin.SetBucketPolicyAsWritten
	}
	changed, err := set(ctx, name, document)
	if err != nil {
		return SavedPolicy{}, err
	}
	server, err := serverOf(ctx, admin)
	if err != nil {
		return SavedPolicy{}, err
	}
	return SavedPolicy{
		Name: name, Policy: document.Canonical(), Changed: changed,
		Anonymous: append([]string{}, Public(server, document)...),
		Caveats:   append([]string{}, Unenforced(server, name, document)...),
	}, nil
}

// Unenforced says which statements of a bucket's policy look as if they bore on signed requests, and do not.
func Unenforced(server *backend.Server, name string, stored *policy.Document) []string {
	_, others := Split(server, stored)
	if others == nil {
		return nil
	}
	denies := func(statement policy.Statement) bool { return statement.Effect == policy.Deny }
	allowsByName := func(statement policy.Statement) bool {
		return !denies(statement) && !servesUnsigned(server, statement)
	}
	var caveats []string
	if !server.BucketPolicies.DenyBindsSigned && slices.ContainsFunc(others.Statements, denies) {
		caveats = append(caveats, "on "+server.Title()+", a Deny in the policy of the bucket "+name+
			" stops only unsigned requests; to stop a user, put it in the user's policy")
	}
	deniesByName := func(statement policy.Statement) bool {
		return denies(statement) && !statement.CoversPrincipal(server, &policy.Principal{})
	}
	traits := &server.BucketPolicies
	if traits.DenyBindsSigned && !traits.DenyFollowsUser && slices.ContainsFunc(others.Statements, deniesByName) {
		caveats = append(caveats, "on "+server.Title()+", a Deny in the policy of the bucket "+name+
			` binds no key or session of a user that it names; deny "*" with a condition on aws:username`)
	}
	if !server.BucketPolicies.AllowServesSigned && slices.ContainsFunc(others.Statements, allowsByName) {
		caveats = append(caveats, "on "+server.Title()+", an Allow in the policy of the bucket "+name+
			" gives nothing to the principals that it names; put it in their own policies")
	}
	return caveats
}
