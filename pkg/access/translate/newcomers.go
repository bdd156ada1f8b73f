package translate

import (
	"cmp"
	"slices"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/policy"
)

// safeForNewcomers leaves out the drafts of a named policy whose Deny is too weak for some later holder. A call that
// either of two actions allows is the danger: today's holders may all have the one, and tomorrow's the other.
func (r *route) safeForNewcomers(source *policy.Document, drafts []draft, engine *access.Engine) []draft {
	if len(drafts) < 2 || !source.HasDeny() {
		return drafts
	}
	strict := r.drafts(source, forIdentity)[0].document
	for _, pair := range r.callsFor(forIdentity) {
		for _, action := range pair.eitherOf() {
			other := documentOf(policy.Statement{
				Effect: policy.Allow, Actions: []string{action}, Resources: []string{everyBucket},
			})
			before, translated := access.PolicySet(r.from, source, other), r.drafts(other, forIdentity)[0].document
			gains := func(document *policy.Document) int {
				found := engine.Compare(before, access.PolicySet(r.to, document, translated))
				found.Gains = filter(found.Gains, func(right access.Right) bool {
					return slices.Contains(right.Calls, pair.name)
				})
				return distanceOf(found, 1).gains
			}
			unavoidable := gains(strict)
			drafts = filter(drafts, func(d draft) bool {
				return policy.Equal(d.document, strict) || gains(d.document) <= unavoidable
			})
		}
	}
	return drafts
}

// eitherOf returns the two actions of which one is enough for the call on one of the servers, or nil.
func (p callPair) eitherOf() []string {
	fallback := cmp.Or(p.onSource.fallback, p.onTarget.fallback)
	if fallback == "" || p.sourceName == "" {
		return nil
	}
	return []string{p.sourceName, fallback}
}
