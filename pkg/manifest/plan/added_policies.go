package plan

import (
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/iam"
)

// A move may give holders a copy of a policy, or a policy that carries a bucket's statement. A manifest's translation
// renews those of its own users and groups. Other holders would be left with the old text.

// checkAddedPoliciesKeepUp refuses an edit that would miss the holders of a copy. A bucket's edit goes ahead with an
// exception, since it may be what closes the bucket to the public.
func (r *resolver) checkAddedPoliciesKeepUp() error {
	var added []string
	for name := range attachedPolicies(r.desired) {
		_, isStated := r.manifest.Policies[name]
		if _, isAdded := translate.StandsFor(name); isAdded && !isStated && r.current.Policies[name] != nil {
			added = append(added, name)
		}
	}
	slices.Sort(added)
	for _, name := range added {
		original, _ := translate.StandsFor(name)
		before, after := r.current.Policies[original], r.desired.Policies[original]
		if translate.HasGuard(before) && after != nil && !sameDocument(before, after, r.current.server) {
			return iam.Errorf(iam.Conflict, "a move gave some holders of %s its copy %s, which would stay as it is",
				original, name).
				WithHint("Put those holders into the manifest, with the policies that they had before the move.")
		}
	}
	for _, bucket := range sortedNames(r.manifest.Buckets) {
		if outdated := r.outdatedFor(bucket, added); len(outdated) > 0 {
			r.exceptions.addf("not detached: what a move gave to others from the policy of the bucket %s: %s",
				bucket, phrase.Some(outdated, namesShown))
		}
	}
	return nil
}

// outdatedFor returns those of some policies that carry what a bucket's policy may no longer say.
func (r *resolver) outdatedFor(bucket string, added []string) []string {
	isOthers := func(name string) bool { return translate.CarriedFrom(name) != bucket }
	carried := slices.DeleteFunc(slices.Clone(added), isOthers)
	stated, server := r.untranslated.Buckets[bucket].Policy, r.current.server
	switch {
	case stated == nil || len(carried) == 0:
		return nil
	case r.manifest.WrittenFor != nil && !r.isWrittenForServer():
		return iam.Without(carried, translate.Carried(bucket, stated.Document, r.manifest.WrittenFor, server))
	case sameDocument(r.current.Buckets[bucket].Policy, r.desired.Buckets[bucket].Policy, server):
		return nil
	default:
		return carried
	}
}
