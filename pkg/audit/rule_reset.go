package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
)

const (
	createBucket     = "s3:CreateBucket"
	changeVersioning = "s3:PutBucketVersioning"
)

func createsBucket(right access.Right) bool { return right.Verb == access.CreateBucket }

// checkBucketResets reports whoever may create a bucket anew, and so erase settings that it may not change.
// It leaves out admins, who have a graver finding.
func (r *review) checkBucketResets() {
	effect, resets := r.Server.StandInFor(changeVersioning)
	if !resets {
		return
	}
	for i, holding := range r.holdings {
		principals := slices.DeleteFunc(slices.Clone(holding.Identities), func(identity access.Identity) bool {
			return !isPrincipal(identity)
		})
		if len(principals) == 0 {
			continue
		}
		var places, facts []string
		calls := adminCallsOf(holding.Rights)
		for _, right := range where(holding.Rights, createsBucket) {
			if calls.outranks(right) || changesVersioningLike(holding.Rights, right) {
				continue
			}
			lacking, err := r.engine.Excess(r.callsIn(right.Place, changeVersioning), r.sets[principals[0]])
			if err != nil {
				r.holdings[i].Doubt = cmp.Or(holding.Doubt, err.Error())
			}
			if lacking != nil {
				places, facts = append(places, right.Place.String()), append(facts, createBucket+scopeOf(right))
			}
		}
		if len(places) == 0 {
			continue
		}
		const detail = "It may create %s (%s). On %s that also lets it %s."
		for _, identity := range principals {
			r.addWithSteps(Finding{
				Rule: BucketReset, Severity: Medium, Type: identity.Type, Subject: identity.Name, Facts: facts,
				Detail: fmt.Sprintf(detail, phrase.Some(places, shown), createBucket, r.Server.Title(), effect.Does),
			}, r.withdraw(identity, createsBucket))
		}
	}
}

// changesVersioningLike reports whether versioning may be changed in the very scope of a right, as under s3:*.
func changesVersioningLike(rights []access.Right, model access.Right) bool {
	return slices.ContainsFunc(rights, func(right access.Right) bool {
		return slices.Contains(right.Calls, changeVersioning) && scopeOf(right) == scopeOf(model)
	})
}
