package translate

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// guardSid is the Sid of each guard: a Deny that refuses a call which the target would let through, and the source not.
const guardSid = "RcadmSameAccess"

// gap is a kind of request that an Allow lets through on the target, though on the source it needs another action.
type gap struct {
	// through is the action whose Allow lets it through, needed the one that the source asks for,
	// and denied the one that a guard names.
	through, needed, denied string
	// key, unless empty, is a condition key that only such a request has.
	key string
}

// gaps returns those that a guard can close.
func (r *route) gaps(use use) []gap {
	if found, known := r.knownGaps[use]; known {
		return found
	}
	var gaps []gap
	for _, pair := range filter(r.callsFor(use), r.needsGuard) {
		gaps = append(gaps, gap{through: pair.onTarget.needs[0], needed: pair.name, denied: pair.name})
	}
	onSource, onTarget := r.from.Calls.Lookup(putObject, false), r.to.Calls.Lookup(putObject, false)
	if onTarget.SkipsLegalHold && !onSource.SkipsLegalHold {
		gaps = append(gaps, gap{putObject, "s3:PutObjectLegalHold", putObject, "s3:object-lock-legal-hold"})
	}
	const tagsKey = "s3:RequestObjectTagKeys"
	if onSource.NeedsWithTags != "" && onTarget.NeedsWithTags == "" && !r.to.Evaluation.NeverSet.Has(tagsKey) {
		gaps = append(gaps, gap{putObject, onSource.NeedsWithTags, putObject, tagsKey})
	}
	r.knownGaps[use] = gaps
	return gaps
}

// needsGuard reports whether an Allow can give a call on the target that it does not give on the source,
// and only a Deny of the call's own action can take it back.
func (r *route) needsGuard(pair callPair) bool {
	if pair.sourceName == "" {
		return false
	}
	byName := r.from.Evaluation.GrantedOnlyByName.Has(pair.name) && !r.to.Evaluation.GrantedOnlyByName.Has(pair.name)
	return byName || slices.Contains(pair.onTarget.denyOnly, pair.name) &&
		!slices.Contains(pair.onTarget.needs, pair.name) && slices.Contains(pair.onSource.needs, pair.name)
}

// guards returns the Denies that a policy's statements need. Since a Deny binds its holder's other policies too,
// they spare what the companions allow.
func (r *rewriter) guards(statements, companions []policy.Statement) []policy.Statement {
	var guards []policy.Statement
	for _, gap := range r.gaps(r.use) {
		for _, guard := range r.guardsOf(gap, statements, companions) {
			guard.Sid, guard.Effect, guard.Actions = guardSid, policy.Deny, []string{gap.denied}
			if gap.key == "" {
				r.recordf(ruleFor(gap.needed), "denies %s where %s does not allow it", gap.needed, r.from.Title())
			} else {
				r.recordf(RuleUpload, "denies an upload with %s where %s is not allowed", gap.key, gap.needed)
				guard = withCondition(guard, isAbsent(gap.key, "false"))
			}
			// The target may refuse a grant's condition beside the denied action.
			conditions := guard.Conditions
			guard.Conditions = nil
			guards = append(guards, r.silent().imposeAll(guard, conditions)...)
		}
	}
	return append(guards, r.guardAgainstWidening(statements)...)
}

// guardAgainstWidening keeps a narrowed key from making a key without a policy. It adds nothing to a policy that
// already allows or denies making keys.
func (r *rewriter) guardAgainstWidening(statements []policy.Statement) []policy.Statement {
	isAboutKeys := func(s policy.Statement) bool { return s.CoversAction(r.from, backend.CreateKey) }
	if r.use != forKey || !r.to.NarrowedKeysMakeKeys() || r.from.NarrowedKeysMakeKeys() ||
		slices.ContainsFunc(statements, isAboutKeys) {
		return nil
	}
	r.recordf(RuleOwnKeys, "denies %s, or the key could make one with all of its user's rights", backend.CreateKey)
	return []policy.Statement{{Sid: guardSid, Effect: policy.Deny, Actions: []string{backend.CreateKey}}}
}

// guardsOf returns the resources and conditions of the guards that close one gap.
func (r *rewriter) guardsOf(gap gap, statements, companions []policy.Statement) []policy.Statement {
	var guards, leaks, grants, settled []policy.Statement
	silent := r.silent()
	for i, s := range slices.Concat(statements, companions) {
		s = silent.withoutStarAction(s)
		own, allows := i < len(statements), s.Effect == policy.Allow
		hasNeeded, letsThrough := s.CoversAction(r.from, gap.needed), s.CoversAction(r.to, gap.through)
		buckets, objects := r.reach(s)
		onBuckets := policy.TargetOf(gap.denied) == policy.TargetBucket
		if !hasNeeded && !letsThrough || onBuckets && !buckets || !onBuckets && !objects {
			continue
		}
		s.Actions, s.NotActions = []string{gap.denied}, nil
		if allows && hasNeeded {
			s.Actions = []string{gap.needed}
		}
		placed := flatMap(silent.rewriteVariables(s), silent.rewriteResources)
		rewritten := flatMap(placed, silent.rewriteConditions)
		switch {
		case allows && hasNeeded && len(rewritten) > 0:
			grants, settled = append(grants, rewritten...), append(settled, rewritten...)
		case allows && own && letsThrough:
			leaks = append(leaks, placed...)
		case !allows && own && gap.key != "" && !letsThrough:
			// A Deny of the needed action refuses such a request on the source, and not on the target.
			guards, settled = append(guards, rewritten...), append(settled, rewritten...)
		case !allows:
			settled = append(settled, rewritten...)
		}
	}
	leaks = filter(leaks, func(leak policy.Statement) bool { return !isSettled(leak, settled) })
	if len(leaks) == 0 {
		return guards
	}
	return append(guards, guardsAround(leaks, grants)...)
}

// silent returns a rewriter whose rewrites are not reported.
func (r *rewriter) silent() *rewriter {
	return &rewriter{route: r.route, use: r.use, lenient: r.lenient}
}

// isSettled reports whether other statements plainly allow or deny the call wherever one lets it through.
func isSettled(leak policy.Statement, settled []policy.Statement) bool {
	resources := leak.Resources
	if len(resources) == 0 {
		resources = []string{everyBucket}
	}
	return !slices.ContainsFunc(resources, func(resource string) bool {
		return !slices.ContainsFunc(settled, func(other policy.Statement) bool {
			asWidely := len(other.Conditions) == 0 || slices.EqualFunc(other.Conditions, leak.Conditions, sameCondition)
			return asWidely && slices.ContainsFunc(other.Resources, func(outer string) bool {
				return contains(pathOf(outer), pathOf(resource))
			})
		})
	})
}

// guardsAround returns the resources and conditions of Denies that cover the leaks and, as far as they can, no grant.
func guardsAround(leaks, grants []policy.Statement) []policy.Statement {
	var leaking []string
	for _, leak := range leaks {
		leaking = with(leaking, leak.Resources...)
		if len(leak.Resources) == 0 {
			leaking = []string{everyBucket}
			break
		}
	}
	overlaps := func(grant policy.Statement) bool {
		return len(grant.Resources) == 0 || slices.ContainsFunc(grant.Resources, func(granted string) bool {
			return slices.ContainsFunc(leaking, func(resource string) bool { return mayOverlap(resource, granted) })
		})
	}
	if !slices.ContainsFunc(grants, overlaps) {
		return []policy.Statement{{Resources: leaking}}
	}

	var guards []policy.Statement
	var spared []string
	for _, grant := range grants {
		exceptions, expressible := exceptionsTo(grant)
		if !expressible {
			continue
		}
		if !isSettled(grant, filter(grants, func(other policy.Statement) bool { return len(other.Conditions) == 0 })) {
			guards = append(guards, exceptions...)
		}
		spared = with(spared, grant.Resources...)
		if len(grant.Resources) == 0 {
			spared = with(spared, everyBucket)
		}
	}
	switch {
	case len(spared) == 0:
		return []policy.Statement{{Resources: leaking}}
	case slices.Contains(spared, everyBucket) || slices.Contains(spared, "*"):
		return guards
	default:
		return append(guards, policy.Statement{NotResources: spared})
	}
}

// exceptionsTo returns where a grant does not hold, though its Resource matches. It reports false if it cannot say.
func exceptionsTo(grant policy.Statement) (exceptions []policy.Statement, expressible bool) {
	resources := grant.Resources
	if len(grant.NotResources) > 0 {
		resources = []string{everyBucket}
		exceptions = append(exceptions, policy.Statement{Resources: grant.NotResources})
	}
	for _, condition := range grant.Conditions {
		negation, exists := opposite(condition)
		if !exists {
			return nil, false
		}
		exceptions = append(exceptions, withCondition(policy.Statement{Resources: resources}, negation))
	}
	return exceptions, true
}

// mayOverlap is false for two resources that differ before either has a wildcard or a variable.
func mayOverlap(a, b string) bool {
	start := func(resource string) string {
		path := pathOf(resource)
		if end := strings.IndexAny(path, "*?$"); end >= 0 {
			return path[:end]
		}
		return path + "\x00"
	}
	return strings.HasPrefix(start(a), start(b)) || strings.HasPrefix(start(b), start(a))
}
