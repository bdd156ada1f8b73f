package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// This file finds the gains that comparing each listed identity with itself would miss.

// The types of identity, in Report.Access, for unlisted callers that a bucket's policy reaches.
const (
	// TypeAccessKey is one that a Principal names.
	TypeAccessKey = "access-key"
	// TypeSignedCallers is all the others. Its name is "*".
	TypeSignedCallers = "signed-callers"
)

func unknownGain(doubt string) access.Comparison {
	return access.Comparison{Relation: access.Unknown, Gains: []access.Right{}, Losses: []access.Right{}, Doubt: doubt}
}

// gainsAmong returns the changes between some sets that may be gains.
func gainsAmong(engine *access.Engine, before, after map[access.Identity]access.Set, when string) []AccessChange {
	var gains []AccessChange
	for _, change := range engine.CompareAll(before, after) {
		if change.MayGain() {
			gains = append(gains, AccessChange{Change: change, When: when})
		}
	}
	return gains
}

// newEscapes returns what users gain by a session that a bucket's Deny does not bind, beyond the known changes.
func (s accessSides) newEscapes(engine *access.Engine, known []AccessChange) []AccessChange {
	var found []AccessChange
	for _, change := range engine.NewEscapes(s.before, s.after) {
		found = append(found, AccessChange{Change: change, When: access.InASession})
	}
	return untold(found, known)
}

// longerLives returns the working keys whose expiry is put off.
func (s accessSides) longerLives(now time.Time) []string {
	var extended []string
	for accessKey, will := range s.after.State.ServiceAccounts {
		was, existed := s.before.State.ServiceAccounts[accessKey]
		if existed && was.Status == iam.Enabled && !expired(was, now) && endOf(will).After(endOf(was)) {
			extended = append(extended, accessKey)
		}
	}
	return extended
}

// unlistedCallers returns what changed bucket policies give to signed callers that the snapshots lack,
// such as a role's sessions, or a key that the caller may not list.
func (s accessSides) unlistedCallers(engine *access.Engine) []AccessChange {
	var gains []AccessChange
	for _, name := range sortedNames(s.after.State.Buckets) {
		was, will := s.before.State.Buckets[name].Policy, s.after.State.Buckets[name].Policy
		if sameDocument(was, will, s.after.Server) {
			continue
		}
		for _, change := range engine.CompareSigned(s.after.Server, was, will, name) {
			if !change.MayGain() || s.lists(change.AccessKey) {
				continue
			}
			who := access.Identity{Type: TypeAccessKey, Name: change.AccessKey}
			if change.AccessKey == "" {
				who = access.Identity{Type: TypeSignedCallers, Name: policy.Everybody}
			}
			found := access.Change{Identities: []access.Identity{who}, Comparison: change.Comparison}
			gains = append(gains, AccessChange{Change: found})
		}
	}
	return gains
}

func (s accessSides) lists(accessKey string) bool {
	_, isUser := s.after.State.Users[accessKey]
	_, isKey := s.after.State.ServiceAccounts[accessKey]
	return isUser || isKey
}

// unlistedHolders selects policies and groups by name. A nil field selects none.
type unlistedHolders struct {
	// alone are those that somebody unlisted may hold, and besideOthers those that it may hold with other policies,
	// so that it gains by a Deny that is lifted.
	alone, besideOthers func(policy string) bool
	// groups are those that may have unlisted members.
	groups func(group string) bool
}

func everyName(string) bool { return true }

// withUsersOf adds the users of the providers whose tokens name their policies or their groups.
func (u unlistedHolders) withUsersOf(roles query.RoleSettings) unlistedHolders {
	if roles.NamesGroups() {
		u.besideOthers, u.groups = everyName, everyName
	}
	if roles.NamesPolicies() {
		u.besideOthers = everyName
	}
	return u
}

// unlistedHolders returns what changed policies give to holders that the snapshots lack.
func (s accessSides) unlistedHolders(engine *access.Engine) []AccessChange {
	gains := s.gainsOfHolders(engine, s.unlisted.alone, &policy.Document{}, "")
	if s.unlisted.besideOthers == nil {
		return gains
	}
	return append(gains, s.besideOthers(func(sides accessSides, other *policy.Document) []AccessChange {
		return sides.gainsOfHolders(engine, s.unlisted.besideOthers, other, access.IfAnotherAllows)
	})...)
}

func (s accessSides) gainsOfHolders(
	engine *access.Engine, selects func(string) bool, other *policy.Document, when string,
) []AccessChange {
	if selects == nil {
		return nil
	}
	server, none := s.after.Server, &policy.Document{}
	before, after := map[access.Identity]access.Set{}, map[access.Identity]access.Set{}
	for _, name := range sortedNames(s.before.State.Policies, s.after.State.Policies) {
		was, will := cmp.Or(s.before.State.Policies[name], none), cmp.Or(s.after.State.Policies[name], none)
		if selects(name) && !sameDocument(was, will, server) {
			who := access.Identity{Type: TypeUnattachedPolicy, Name: name}
			before[who], after[who] = access.PolicySet(server, was, other), access.PolicySet(server, will, other)
		}
	}
	return gainsAmong(engine, before, after, when)
}

// besideOthers unites the gains that are found beside each of the policies that show a lifted Deny.
// A twin also pins the limits of those policies, so its lifting is looked for among the requests that spoof.
func (s accessSides) besideOthers(find func(sides accessSides, other *policy.Document) []AccessChange) []AccessChange {
	var keys []string
	for _, document := range s.before.State.Policies {
		if document.HasTwin() {
			keys = iam.NameSet(keys, document.PinnedKeys(s.after.Server))
		}
	}
	var gains []AccessChange
	for _, other := range access.OtherPolicies(s.after.Server) {
		found := find(s, other)
		if len(gains) > 0 {
			found = untold(found, gains)
		}
		gains = append(gains, found...)
		for _, key := range keys {
			spoofed := s
			spoofed.before, spoofed.after = whenSpoofed(s.before, key), whenSpoofed(s.after, key)
			for _, change := range untold(find(spoofed, other), gains) {
				change.When = BySpoofing + ", " + change.When
				gains = append(gains, change)
			}
		}
	}
	return gains
}

// whenSpoofed returns a snapshot with what its named policies say to the requests that spoof a key.
func whenSpoofed(original *access.Snapshot, key string) *access.Snapshot {
	state := cloneState(original.State)
	for name, document := range state.Policies {
		if document.HasTwin() {
			state.Policies[name] = document.WhenSpoofed(key)
		}
	}
	return &access.Snapshot{Server: original.Server, State: state}
}

// liftedDenies returns what is gained by a Deny that is lifted from a holder whose other policies are not known:
// a directory's user or group, or a group with unlisted members.
func (s accessSides) liftedDenies(engine *access.Engine) []AccessChange {
	return s.besideOthers(func(sides accessSides, other *policy.Document) []AccessChange {
		return sides.liftedDeniesBeside(engine, other)
	})
}

func (s accessSides) liftedDeniesBeside(engine *access.Engine, other *policy.Document) []AccessChange {
	old, current := s.before.State, s.after.State
	before, after := map[access.Identity]access.Set{}, map[access.Identity]access.Set{}
	besideOther := func(state *iam.State, names []string) access.Set {
		documents := []*policy.Document{other}
		for _, name := range names {
			documents = append(documents, cmp.Or(state.Policies[name], &policy.Document{}))
		}
		return access.PolicySet(s.after.Server, documents...)
	}
	add := func(who access.Identity, was, will []string) {
		before[who], after[who] = besideOther(old, was), besideOther(current, will)
	}
	denies := func(name string) bool {
		isDeny := func(statement policy.Statement) bool { return statement.Effect == policy.Deny }
		return old.Policies[name] != nil && slices.ContainsFunc(old.Policies[name].Statements, isDeny)
	}
	for name, group := range old.Groups {
		will := current.Groups[name]
		switch {
		case !slices.ContainsFunc(group.Policies, denies):
		case group.LDAP:
			add(access.Identity{Type: access.TypeLDAPGroup, Name: name}, group.Policies, will.Policies)
		case s.unlisted.groups != nil && s.unlisted.groups(name) && group.Status == iam.Enabled:
			add(access.Identity{Type: access.TypeGroup, Name: name}, group.Policies, will.Policies)
		}
	}
	for name, user := range old.Users {
		if user.LDAP && slices.ContainsFunc(user.Policies, denies) {
			who := access.Identity{Type: string(iam.TypeLDAPUser), Name: name}
			add(who, user.Policies, current.Users[name].Policies)
		}
	}
	return gainsAmong(engine, before, after, access.IfAnotherAllows)
}

// withUnreadBucketsOpen returns the reading in which each bucket whose policy was not read allows everybody the calls
// that an identity's Deny refuses even so. Lifting such a Deny is then a gain, though no policy in sight allows it.
func (s accessSides) withUnreadBucketsOpen(listed []iam.Bucket) accessSides {
	documents := slices.Collect(maps.Values(s.before.State.Policies))
	for _, key := range s.before.State.ServiceAccounts {
		documents = append(documents, key.Policy)
	}
	unread := map[string]bool{}
	for _, name := range access.BucketsNamedIn(documents...) {
		unread[name] = true
	}
	for _, bucket := range listed {
		unread[bucket.Name] = bucket.PolicyHidden
	}
	open := &policy.Document{Statements: []policy.Statement{{
		Effect: policy.Allow, Principals: []string{policy.Everybody}, Resources: []string{"arn:aws:s3:::*"},
		Actions: s.after.Server.BucketPolicies.IdentityDenyWins.List(),
	}}}
	opened := func(original *access.Snapshot) *access.Snapshot {
		snapshot := *original
		snapshot.State = cloneState(original.State)
		for name, isUnread := range unread {
			if isUnread {
				snapshot.State.Buckets[name] = iam.Bucket{Name: name, Policy: open}
			}
		}
		return &snapshot
	}
	s.before, s.after = opened(s.before), opened(s.after)
	s.guess = "it depends on a bucket's policy that the caller may not read"
	return s
}
