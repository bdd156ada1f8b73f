package bucket

import (
	"context"
	"slices"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/access/translate"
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
	// Translation is the zero value unless the policy was written for another kind of server.
	Translation translate.Translation `json:"-"`
}

// SetPolicy is the client's SetBucketPolicy, and also says what the policy does on this server. Unless writtenFor is
// nil, it translates the document from that kind of server.
func SetPolicy(
	ctx context.Context, admin *client.Client, name string, document *policy.Document, writtenFor *backend.Server,
) (saved SavedPolicy, err error) {
	set, original := admin.SetBucketPolicy, document
	if writtenFor != nil {
		if saved.Translation, err = admin.TranslatePolicy(ctx, translate.KindBucket, document, writtenFor); err != nil {
			return SavedPolicy{}, err
		}
		set, document = admin.SetBucketPolicyAsWritten, saved.Translation.Document
	}
	var carried []string
	err = parallel.All(
		func() (err error) { saved.Changed, err = set(ctx, name, document); return err },
		func() (err error) { carried, err = carriedPolicies(ctx, admin, name); return err },
	)
	if err != nil {
		return SavedPolicy{}, err
	}
	server, err := serverOf(ctx, admin)
	if err != nil {
		return SavedPolicy{}, err
	}
	saved.Name, saved.Policy = name, document.Canonical()
	saved.Anonymous = append([]string{}, Public(server, document)...)
	saved.Caveats = append([]string{}, Unenforced(server, name, document)...)
	if writtenFor != nil && !writtenFor.IsKindOf(server) {
		return saved, checkNoneOutdated(ctx, admin, name, carried, original, writtenFor)
	}
	saved.Caveats = append(saved.Caveats, carriedCaveats(name, carried)...)
	return saved, nil
}

// RemovePolicy is the client's RemoveBucketPolicy. Its caveats name what outlives the policy.
func RemovePolicy(ctx context.Context, admin *client.Client, name string) (changed bool, caveats []string, _ error) {
	var carried []string
	err := parallel.All(
		func() (err error) { changed, err = admin.RemoveBucketPolicy(ctx, name); return err },
		func() (err error) { carried, err = carriedPolicies(ctx, admin, name); return err },
	)
	return changed, carriedCaveats(name, carried), err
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
