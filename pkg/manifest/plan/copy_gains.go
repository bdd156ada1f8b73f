package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// This file finds what a copy gives beyond the differences between the source's policies and their translations.

// ByForcedDelete is the AccessChange.When of the versions that can be destroyed only by forcing a delete.
const ByForcedDelete = "by a forced delete"

// The other cases of a copy's AccessChange.When.
const (
	byLegalHold   = "by an upload that sets a legal hold"
	byOwnKey      = "by making itself a key, unless its policy denies " + backend.CreateKey
	onTargetAlone = "which only the target has"
)

// onlyGainsOf returns the changes with nothing but their gains of one verb, and without those that have none.
func onlyGainsOf(verb access.Verb, changes []AccessChange) []AccessChange {
	isOther := func(right access.Right) bool { return right.Verb != verb }
	var kept []AccessChange
	for _, change := range changes {
		gains := slices.DeleteFunc(slices.Clone(change.Gains), isOther)
		if len(gains) > 0 {
			change.Comparison = access.Comparison{Relation: access.Wider, Gains: gains, Losses: []access.Right{}}
			kept = append(kept, change)
		}
	}
	return kept
}

// forcedDeletes returns the versions that can be destroyed on the second server, and not on the first,
// by those who force their deletes.
func forcedDeletes(now time.Time, sides accessSides) []AccessChange {
	sides.after = translate.AsForced(sides.before.Server, sides.after)
	if sides.after == nil {
		return nil
	}
	before, after := setsOfCopies(sides)
	return onlyGainsOf(access.DestroyVersions, gainsAmong(access.NewEngine(now), before, after, ByForcedDelete))
}

// widenings returns the narrowed keys that can make a key with all of their user's rights on the second server alone.
func widenings(engine *access.Engine, sides accessSides) []AccessChange {
	could := map[string]bool{}
	for _, change := range engine.Widenings(sides.before) {
		for _, key := range change.Identities {
			could[key.Name] = true
		}
	}
	couldAlready := func(key access.Identity) bool { return could[key.Name] }
	titles := sides.keyTitles()
	var gains []AccessChange
	for _, change := range engine.Widenings(sides.after) {
		change.Identities = slices.DeleteFunc(change.Identities, couldAlready)
		for i, key := range change.Identities {
			change.Identities[i].Name = titles[key.Name]
		}
		if len(change.Identities) > 0 {
			gains = append(gains, AccessChange{Change: change, When: byOwnKey})
		}
	}
	return gains
}

// legalHolds returns the uploads with a legal hold that only the second server lets through, since it does not check
// them. Translation denies those, so they come of a policy that is there as written. It leaves out whoever has no more
// than in sofar, which is what that server held before a copy.
func legalHolds(now time.Time, sides accessSides, sofar *iam.State) []AccessChange {
	if !sides.after.Server.SkipsLegalHold() || sides.before.Server.SkipsLegalHold() {
		return nil
	}
	engine := access.NewEngine(now)
	_, onTarget := setsOfCopies(sides)
	earlier := sides
	earlier.before = &access.Snapshot{Server: sides.after.Server, State: sofar}
	held, _ := setsOfCopies(earlier)
	maps.DeleteFunc(onTarget, func(who access.Identity, set access.Set) bool { return engine.Within(set, held[who]) })

	// The target is held against its newest release, which lacks the fault, so that no other difference shows.
	sides.after = &access.Snapshot{
		Server: backend.Newest(sides.after.Server.Product), State: sides.after.State, Roles: sides.after.Roles,
	}
	_, checked := setsOfCopies(sides)
	return onlyGainsOf(access.Write, gainsAmong(engine, checked, onTarget, byLegalHold))
}

// unseenBucketDenies returns a doubt if the copy may rid its users of a Deny that it could not read.
func (c *copier) unseenBucketDenies() []AccessChange {
	if !c.mayLackBucketDenies {
		return nil
	}
	doubt := "the source's bucket policies may hold a Deny, and "
	if errors.Is(c.bucketsUnlisted, iam.Unsupported) {
		doubt += c.bucketsUnlisted.Error()
	} else {
		doubt += "reading them all takes s3:ListAllMyBuckets and s3:GetBucketPolicy"
	}
	who := access.Identity{Type: TypeSignedCallers, Name: policy.Everybody}
	return []AccessChange{{Change: access.Change{Identities: []access.Identity{who}, Comparison: unknownGain(doubt)}}}
}

// bystanders returns what the target's own users, groups, keys and roles gain, since the copy overwrites a policy,
// group or user of the same name that their rights come from.
func (c *copier) bystanders() ([]AccessChange, error) {
	if len(c.changes) == 0 {
		return nil, nil
	}
	roles, err := c.rolesOnlyOnTarget()
	if err != nil {
		return nil, err
	}
	sides := accessSides{
		before: c.accessSnapshot(c.current.server, withoutSuspensions(c.current.State), roles),
		after:  c.accessSnapshot(c.current.server, withoutSuspensions(c.desired), roles),
	}
	copied := entriesOf(c.source)
	kinds := map[string]Kind{
		string(iam.TypeUser): KindUser, string(iam.TypeLDAPUser): KindUser, string(iam.TypeServiceAccount): KindKey,
		access.TypeGroup: KindGroup, access.TypeLDAPGroup: KindGroup, access.TypeRole: KindProvider,
	}
	return onEveryRelease(sides, func(sides accessSides) []AccessChange {
		will := sides.after.Sets()
		maps.DeleteFunc(will, func(who access.Identity, _ access.Set) bool {
			return kinds[who.Type] == "" || copied.has(kinds[who.Type], who.Name)
		})
		if len(will) == 0 {
			return nil
		}
		was, titles := sides.setsBefore(), sides.keyTitles()
		keepOnly(was, will)
		engine := access.NewEngine(c.current.readAt)
		return gainsAmong(engine, withKeyTitles(was, titles), withKeyTitles(will, titles), onTargetAlone)
	}), nil
}

// rolesOnlyOnTarget reads the roles that the copy does not bring, if it overwrites a policy that one could have.
// A provider that reads claims is left out: its users are meant to have whichever policies they name.
func (c *copier) rolesOnlyOnTarget() (query.RoleSettings, error) {
	overwritesPolicy := func(change Change) bool { return change.Kind == KindPolicy && change.Action == Update }
	var own signIns
	switch {
	case !slices.ContainsFunc(c.changes, overwritesPolicy):
	case c.signIns != nil:
		own = maps.Clone(c.signIns.desired)
		maps.DeleteFunc(own, func(id entryID, _ signIn) bool { return c.signIns.stated[id].exists() })
	default:
		onTarget, err := c.targetSignIns()
		if err != nil {
			return query.RoleSettings{}, err
		}
		own = onTarget.all
	}
	maps.DeleteFunc(own, func(_ entryID, entry signIn) bool { return len(entry.policies()) == 0 })
	return own.roleSettings(nil), nil
}

// setsOfCopies returns the sets of two servers' identities, and of the policies of both that nobody holds on the first.
func setsOfCopies(sides accessSides) (before, after map[access.Identity]access.Set) {
	before, after = sides.sets()
	attached := attachedPolicies(sides.before.State)
	for name, document := range sides.before.State.Policies {
		copied := sides.after.State.Policies[name]
		if copied != nil && !attached[name] && !policy.IsBuiltin(name) {
			who := access.Identity{Type: TypeUnattachedPolicy, Name: name}
			before[who] = access.PolicySet(sides.before.Server, document)
			after[who] = access.PolicySet(sides.after.Server, copied)
		}
	}
	return before, after
}
