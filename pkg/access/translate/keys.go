package translate

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// keyOnTarget returns the target's condition key for the fact that a key tests on the source.
func (r *rewriter) keyOnTarget(key string) (name string, exists bool) {
	fact := policy.PrimaryKey(r.from, key)
	if r.keepUnknown && !backend.AnyCatalog().ConditionKeys.Has(baseKey(key)) {
		return key, true
	}
	for _, name := range []string{key, fact} {
		known := r.to.Catalog.ConditionKeys.Has(baseKey(name))
		isSet := !r.to.Evaluation.NeverSet.Has(baseKey(name)) || r.from.Evaluation.NeverSet.Has(baseKey(name))
		if known && isSet && policy.PrimaryKey(r.to, name) == fact {
			return name, true
		}
	}
	return "", false
}

// withoutTest returns what to take a condition for that the target cannot test, so that nobody gains by it.
func (r *rewriter) withoutTest(c policy.Condition, effect policy.Effect) (holds bool) {
	if policy.PrimaryKey(r.from, c.Key) == "" {
		r.recordf(RuleDrop, "does without its test of %s, which never has a value on %s", c.Key, r.from.Title())
		return holdsWhenAbsent(r.from, c)
	}
	outcome := "allows nothing"
	if effect != policy.Allow {
		outcome = "always denies"
	}
	r.recordf(RuleDrop, "%s where %s cannot test %s", outcome, r.to.Title(), c.Key)
	return effect != policy.Allow
}

func (r *rewriter) imposeAll(s policy.Statement, conditions []policy.Condition) []policy.Statement {
	statements := []policy.Statement{s}
	for _, c := range conditions {
		statements = flatMap(statements, func(part policy.Statement) []policy.Statement { return r.impose(part, c) })
	}
	return statements
}

// impose adds a condition to a statement. The actions for which a server cannot test it get a statement without it,
// if they are to have one.
func (r *rewriter) impose(s policy.Statement, c policy.Condition) []policy.Statement {
	takes := func(actions ...string) bool {
		probe := policy.Statement{Effect: s.Effect, Actions: actions, Conditions: []policy.Condition{c}}
		return r.takes(probe, policy.RuleCondition)
	}
	if !backend.AnyCatalog().ConditionKeys.Has(baseKey(c.Key)) || !c.Understood() {
		return []policy.Statement{withCondition(s, c)}
	}
	if slices.ContainsFunc(s.Conditions, func(earlier policy.Condition) bool { return areOpposites(earlier, c) }) {
		return nil
	}
	seenAlike := func(action string) bool { return shows(r.from, action, c.Key) == shows(r.to, action, c.Key) }
	var covered []string
	mayDiffer := false
	for _, pair := range r.callsFor(r.use) {
		if covers(r.to, s, pair.name) {
			covered = append(covered, pair.name)
			mayDiffer = mayDiffer || !seenAlike(pair.name)
		}
	}
	if !mayDiffer && takes(s.Actions...) {
		return []policy.Statement{withCondition(s, c)}
	}
	if len(s.NotActions) > 0 || mayDiffer && slices.ContainsFunc(s.Actions, isPattern) {
		// A server may take a condition beside a pattern, and refuse it beside an action that the pattern covers.
		conditions := append(slices.Clone(s.Conditions), c)
		s.Actions, s.NotActions, s.Conditions = covered, nil, nil
		return flatMap(r.splitByFamily(s), func(part policy.Statement) []policy.Statement {
			return r.imposeAll(part, conditions)
		})
	}
	tested, untested := withCondition(s, c), s
	tested.Actions, untested.Actions = nil, nil
	for _, action := range s.Actions {
		var stays bool
		switch {
		case seenAlike(action) && takes(action):
			tested.Actions = append(tested.Actions, action)
		case carries(action, c.Key) && (shows(r.from, action, c.Key) || isLockKey(c.Key)):
			// A lock's keys are hidden only from the call that sets one, and not from an upload that does.
			stays = r.withoutTest(c, s.Effect)
		default:
			r.recordf(RuleSplit, "tests %s only for the actions that have it", c.Key)
			stays = holdsWhenAbsent(r.to, c)
		}
		if stays {
			untested.Actions = append(untested.Actions, action)
		}
	}
	return slices.Concat(r.splitByFamily(tested), r.splitByFamily(untested))
}

// shows reports whether a server lets the policies see a request's value of a key, when it checks an action.
func shows(server *backend.Server, action, key string) bool {
	switch {
	case key == secureKey:
		return !server.Evaluation.OnlyS3SeesTLS || familyOf(action) == "s3"
	case strings.HasPrefix(key, "s3:RequestObjectTag"):
		return !server.Calls.OnlyPutObjectSeesTags || action == putObject
	default:
		return !isLockKey(key) || !server.Calls.Lookup(action, false).HiddenKeys.Has(key)
	}
}

func isLockKey(key string) bool { return strings.HasPrefix(key, "s3:object-lock") }

// carries reports whether a request for an action, or for a pattern of actions, may have a value for a key.
func carries(action, key string) bool {
	if key == versionKey || strings.HasPrefix(key, "s3:ExistingObjectTag") {
		return policy.TargetOf(action) == policy.TargetObject || isPattern(action) && familyOf(action) == "s3"
	}
	return policy.MayCarry(action, key)
}
