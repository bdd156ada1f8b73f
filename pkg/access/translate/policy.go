package translate

import (
	"cmp"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Translation is one policy as it is to be written on another server.
type Translation struct {
	Document *policy.Document `json:"policy"`
	Rewrites []Rewrite        `json:"rewrites"`
	// Comparison is how access through it differs from that through the original, for a holder of no other policy.
	access.Comparison
	// Spoofable lists the condition keys that a caller can spoof to pass its limits, and not those of the original.
	Spoofable []string `json:"spoofable,omitzero"`
}

// MayGain reports whether the translation may allow more than the original, if only to a caller who spoofs a key.
func (t Translation) MayGain() bool { return t.Comparison.MayGain() || len(t.Spoofable) > 0 }

// Policy translates an identity's or a bucket's policy. The zero time means the present. It fails if the target would
// still refuse the result.
//
// A bucket's policy is compared for unsigned and for signed callers. What only one server applies to the signed ones
// is gained or lost, since only State can move it into their own policies.
func Policy(source *policy.Document, from, to *backend.Server, now time.Time) (Translation, error) {
	route, engine := newRoute(from, to, false), access.NewEngine(now)
	if source.ForBucket() {
		return route.bucketPolicy(source, engine)
	}
	drafts := route.safeForNewcomers(source, route.draftsOrUndone(source, forIdentity), engine)
	best := nearest(drafts, func(translated *policy.Document) access.Comparison {
		return engine.Compare(access.PolicySet(from, source), access.PolicySet(to, translated))
	})
	return route.unlessRefused(source, best, best.Document.Faults(to))
}

// Narrowing is Policy for the policy of a key or session.
func Narrowing(source *policy.Document, from, to *backend.Server, now time.Time) (Translation, error) {
	route, engine := newRoute(from, to, false), access.NewEngine(now)
	best := nearest(route.draftsOrUndone(source, forKey), func(translated *policy.Document) access.Comparison {
		return engine.Compare(access.NarrowingSet(from, "", source), access.NarrowingSet(to, "", translated))
	})
	return route.unlessRefused(source, best, best.Document.Faults(to))
}

func (r *route) bucketPolicy(source *policy.Document, engine *access.Engine) (Translation, error) {
	buckets := access.BucketsNamedIn(source)
	if len(buckets) != 1 {
		const fault = "a bucket's policy must be about one bucket, and this one names %d"
		return Translation{}, iam.Errorf(iam.InvalidInput, fault, len(buckets)).
			WithHint("A policy that has a Principal is a bucket's. Remove that from an identity's.")
	}
	best := nearest(r.bucketDrafts(buckets[0], source), func(translated *policy.Document) access.Comparison {
		return engine.CompareBucketPolicy(r.from, source, r.to, translated)
	})
	if best.Document.Empty() {
		const fault = "no statement of this policy can say on %s what it says on %s"
		return Translation{}, iam.Errorf(iam.Unsupported, fault, r.to.Title(), r.from.Title()).
			WithHint("A sync moves what it means for signed callers into their own policies.")
	}
	return r.unlessRefused(source, best, best.Document.CheckBucket(r.to, buckets[0]))
}

func nearest(drafts []draft, compare func(translated *policy.Document) access.Comparison) Translation {
	translations := make([]Translation, len(drafts))
	for i, draft := range drafts {
		translations[i] = Translation{
			Document: draft.document, Rewrites: append([]Rewrite{}, draft.rewrites...),
			Comparison: compare(draft.document),
		}
	}
	return slices.MinFunc(translations, func(a, b Translation) int {
		return distanceOf(a.Comparison, 1).compare(distanceOf(b.Comparison, 1))
	})
}

func (r *route) unlessRefused(source *policy.Document, best Translation, faults error) (Translation, error) {
	if err := cmp.Or(faults, iam.CheckPolicySize(best.Document, policy.MaxSize)); err != nil {
		return Translation{}, iam.Errorf(iam.Unsupported, "no rewrite makes %s take the policy: %w", r.to.Title(), err)
	}
	onSource, onTarget := policy.Spoofer{Server: r.from}, policy.Spoofer{Server: r.to}
	if keys := iam.Without(onTarget.KeysOf(best.Document), onSource.KeysOf(source)); len(keys) > 0 {
		best.Spoofable = keys
	}
	return best, nil
}
