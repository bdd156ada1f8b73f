package bucket

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Edited is a bucket after SetAnonymous.
type Edited struct {
	Info
	Changed bool `json:"changed"`
	// StillPublic describes what unsigned requests may do beyond what was asked for: by the grant of a folder
	// around or within the place, or by statements of the policy that are no grants.
	StillPublic []string `json:"stillPublic"`
	// Closed reports whether unsigned requests can do nothing in the place.
	Closed bool `json:"closed"`
	// Caveats say what the server lets the grants do beyond their verbs.
	Caveats []string `json:"caveats"`
}

// SetAnonymous gives unsigned requests exactly these verbs in a place. No verbs removes the grant of that place,
// and those of the folders within it. Every statement of the policy that is no grant stays.
//
// No server writes a policy conditionally. So runs on one machine take turns, and since a run elsewhere cannot share
// that lock, it also reads the policy back, and repeats an edit that another has undone.
func SetAnonymous(ctx context.Context, admin *client.Client, wanted grant.Grant) (Edited, error) {
	const mostWrites = 10
	for writes := range mostWrites {
		var began time.Time
		var edited Edited
		err := admin.InTurn(ctx, func() (err error) {
			began = time.Now()
			edited, err = editAnonymous(ctx, admin, wanted)
			return err
		})
		if err != nil || !edited.Changed {
			edited.Changed = writes > 0
			return edited, err
		}
		// An edit that read the policy before this write needs about as long again to overwrite it.
		took := time.Since(began)
		select {
		case <-ctx.Done():
			return Edited{}, ctx.Err()
		case <-time.After(took + rand.N(took+1)):
		}
	}
	return Edited{}, iam.Errorf(
		iam.Conflict,
		"something else keeps changing the policy of the bucket %q",
		wanted.Bucket,
	)
}

// editAnonymous reads the policy once, and writes it if it must change.
func editAnonymous(ctx context.Context, admin *client.Client, wanted grant.Grant) (Edited, error) {
	stored, server, err := read(ctx, admin, wanted.Bucket)
	if err != nil {
		return Edited{}, err
	}
	if stored.PolicyHidden {
		return Edited{}, iam.Errorf(iam.AccessDenied,
			"these credentials may not read the policy of the bucket %q, and so cannot edit it", stored.Name)
	}
	kept, err := grantsToKeep(server, stored, wanted)
	if err != nil {
		return Edited{}, err
	}
	after := stored
	after.Policy, err = grant.WithAnonymous(server, stored.Policy, append(kept, wanted))
	if err != nil {
		return Edited{}, err
	}
	changed := !policy.EqualOn(server, stored.Policy, after.Policy)
	if changed {
		if err := CheckPublicAccessBlock(server, after); err != nil {
			return Edited{}, err
		}
		if err := admin.Writer().PutBucketPolicy(ctx, after.Name, after.Policy); err != nil {
			return Edited{}, err
		}
	}
	after.Policy = after.Policy.Canonical()
	overlapping := slices.DeleteFunc(slices.Clone(kept), func(other grant.Grant) bool {
		overlaps := other.Contains(wanted.Place) || wanted.Contains(other.Place)
		return !overlaps || wanted.Verbs.Has(other.Verbs)
	})
	_, others := grant.Anonymous(after.Policy)
	return Edited{
		Info: infoOf(server, after), Changed: changed, Closed: isClosed(server, after, wanted.Place),
		StillPublic: append(GrantTexts(overlapping), PublicStatements(server, others)...),
		Caveats:     append([]string{}, Caveats(server, after, []grant.Grant{wanted})...),
	}, nil
}

// grantsToKeep returns the bucket's anonymous grants that the wanted one does not replace.
func grantsToKeep(server *backend.Server, stored iam.Bucket, wanted grant.Grant) ([]grant.Grant, error) {
	grants, _ := grant.Anonymous(stored.Policy)
	kept := slices.DeleteFunc(grants, func(other grant.Grant) bool {
		return other.Place == wanted.Place || wanted.Verbs == 0 && wanted.Contains(other.Place)
	})
	// Writing them anew would drop whatever somebody added to narrow them.
	exact, _ := Split(server, stored.Policy)
	if len(kept) > 0 && len(exact) == 0 {
		return nil, iam.Errorf(iam.Conflict,
			"the anonymous statements of the bucket %q have been edited, or were written for another server",
			stored.Name).
			WithHint("Remove them first with: rcadm bucket anonymous %s none", stored.Name)
	}
	return kept, nil
}

// CheckPublicAccessBlock fails if the bucket's public access block would make the server refuse its policy.
func CheckPublicAccessBlock(server *backend.Server, wanted iam.Bucket) error {
	if !wanted.PublicAccessBlock.BlockPublicPolicy || len(PublicStatements(server, wanted.Policy)) == 0 {
		return nil
	}
	return iam.Errorf(iam.Conflict, "the public access block of the bucket %q refuses a public policy", wanted.Name).
		WithHint("rcadm does not lift the block. Use an S3 client's delete-public-access-block.")
}

// Caveats says where anonymous grants on a bucket do more, or less, than their verbs.
func Caveats(server *backend.Server, stored iam.Bucket, grants []grant.Grant) []string {
	grants = grant.Merge(grants)
	switch {
	case len(grants) == 0:
		return nil
	case stored.PublicAccessBlock.RestrictPublicBuckets:
		return []string{"the public access block of the bucket " + stored.Name + " refuses every unsigned request"}
	case stored.Versioned:
		return append(grant.PrefixCaveats(server, grants), grant.AnonymousCaveats(server, grants)...)
	default:
		return grant.PrefixCaveats(server, grants)
	}
}
