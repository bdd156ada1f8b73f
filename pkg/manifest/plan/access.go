package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// AccessChange is what some identities gain and lose, all alike. A key is named USER/NAME.
type AccessChange struct {
	access.Change
	// Server is set when the server is not known, and only some servers give the gain. It names one that does.
	Server string `json:"server,omitzero"`
	// When, unless empty, is a phrase that says in which case the change holds.
	When string `json:"when,omitzero"`
}

// Public reports whether the change is to what anybody may do without credentials.
func (c AccessChange) Public() bool {
	return slices.ContainsFunc(
		c.Identities,
		func(who access.Identity) bool { return who.Type == string(iam.TypeAnonymous) },
	)
}

// GainsAdmin reports whether an admin right is among the gains.
func (c AccessChange) GainsAdmin() bool {
	return slices.ContainsFunc(c.Gains, func(right access.Right) bool { return right.Admin })
}

// MayGain reports whether anybody gains a right, or might for all that can be told.
func (r Report) MayGain() bool { return slices.ContainsFunc(r.Access, AccessChange.MayGain) }

// sortByUrgency puts first what a reviewer must not miss.
func sortByUrgency(changes []AccessChange) {
	rank := func(change AccessChange) int {
		switch {
		case change.Public() && change.MayGain():
			return 0
		case change.GainsAdmin():
			return 1
		case change.MayGain():
			return 2
		default:
			return 3
		}
	}
	slices.SortStableFunc(changes, func(a, b AccessChange) int { return cmp.Compare(rank(a), rank(b)) })
}

// accessSides is the access before and after a change, as one server would read it.
type accessSides struct {
	before, after *access.Snapshot
	// predecessors maps the access key of a key that renews another to that one's.
	predecessors map[string]string
	// handovers are the credentials that get a new holder or a longer life, which the snapshots do not show.
	handovers handovers
	// unlisted says which policies may have holders that the snapshots lack.
	unlisted unlistedHolders
	// when, unless empty, is the case that the reading stands for.
	when string
	// guess, unless empty, says what the snapshots only guess at. Their gains are then reported as this doubt.
	guess string
}

// compareAccess reports each change as the first of the readings has it.
// The other readings add the gains of identities that have none in an earlier one, so that no gate misses a gain.
func compareAccess(now time.Time, readings ...accessSides) []AccessChange {
	engine := access.NewEngine(now)
	changes := []AccessChange{}
	gains := map[access.Identity]bool{}
	for i, reading := range readings {
		known := maps.Clone(gains)
		for _, found := range reading.changes(engine, now) {
			if i > 0 {
				found.Identities = slices.DeleteFunc(found.Identities, func(who access.Identity) bool {
					return known[who] || !found.MayGain()
				})
			}
			if reading.after.Server != readings[0].after.Server {
				found.Server = reading.after.Server.String()
			}
			for _, who := range found.Identities {
				gains[who] = gains[who] || found.MayGain()
			}
			if len(found.Identities) > 0 {
				changes = append(changes, found)
			}
		}
	}
	for _, reading := range readings {
		for _, found := range reading.gainsOfSpoofers(engine, changes) {
			if reading.after.Server != readings[0].after.Server {
				found.Server = reading.after.Server.String()
			}
			changes = append(changes, found)
		}
	}
	sortByUrgency(changes)
	return changes
}

// changes returns who gains and loses what in one reading.
func (s accessSides) changes(engine *access.Engine, now time.Time) []AccessChange {
	before, after := s.sets()
	var changes []AccessChange
	for _, change := range engine.CompareAll(before, after) {
		changes = append(changes, AccessChange{Change: change, When: s.when})
	}
	if s.when != "" {
		return changes
	}
	changes = slices.Concat(changes, s.newEscapes(engine, changes), s.handedOver(engine, s.longerLives(now)))
	if s.guess == "" {
		return slices.Concat(changes, s.unlistedCallers(engine), s.unlistedHolders(engine), s.liftedDenies(engine))
	}
	for i, change := range changes {
		if change.MayGain() {
			changes[i].Comparison = unknownGain(s.guess)
		}
	}
	return changes
}

// sets returns what each identity may do on either side. A renewed key is held against the key that it replaces,
// since its holder gains nothing by the renewal.
func (s accessSides) sets() (before, after map[access.Identity]access.Set) {
	before, after = s.setsBefore(), s.after.Sets()
	for successor, predecessor := range s.predecessors {
		renewed := s.after.State.ServiceAccounts[successor]
		before[keyIdentity(successor, renewed)] = before[keyIdentity(predecessor, renewed)]
	}
	// A group that is enabled on neither side gives nothing. What a bucket gives its members is listed under them.
	for _, name := range sortedNames(s.before.State.Groups, s.after.State.Groups) {
		if s.before.State.Groups[name].Status != iam.Enabled && s.after.State.Groups[name].Status != iam.Enabled {
			delete(before, access.Identity{Type: access.TypeGroup, Name: name})
			delete(after, access.Identity{Type: access.TypeGroup, Name: name})
		}
	}
	titles := s.keyTitles()
	return withKeyTitles(before, titles), withKeyTitles(after, titles)
}

// setsBefore leaves out the keys whose user is yet to be made, as an import can leave them.
// They look like a federated user's, whose rights are unknown, but they do not work until then.
func (s accessSides) setsBefore() map[access.Identity]access.Set {
	sets := s.before.Sets()
	for accessKey, key := range s.before.State.ServiceAccounts {
		_, hadUser := s.before.State.Users[key.ParentUser]
		if _, hasUser := s.after.State.Users[key.ParentUser]; hasUser && !hadUser {
			delete(sets, keyIdentity(accessKey, key))
		}
	}
	return sets
}

func (s accessSides) keyTitles() map[string]string {
	keys := map[string]iam.ServiceAccount{}
	maps.Copy(keys, s.before.State.ServiceAccounts)
	maps.Copy(keys, s.after.State.ServiceAccounts)
	return distinctTitles(keys, s.before.State)
}

func keyIdentity(accessKey string, key iam.ServiceAccount) access.Identity {
	return access.Identity{Type: string(iam.TypeServiceAccount), Name: accessKey, Parent: key.ParentUser}
}

// distinctTitles names each key as the plan does. Where several have one name, those that exist also show their
// access key. A generated one is left out, since the run will generate another.
func distinctTitles(keys map[string]iam.ServiceAccount, existing *iam.State) map[string]string {
	namesakes := map[string]int{}
	for _, key := range keys {
		namesakes[keyTitle(key)]++
	}
	titles, taken := map[string]string{}, map[string]bool{}
	for _, accessKey := range sortedNames(keys) {
		title := keyTitle(keys[accessKey])
		_, exists := existing.ServiceAccounts[accessKey]
		if exists && namesakes[title] > 1 || taken[title] {
			title += " (" + accessKey + ")"
		}
		titles[accessKey], taken[title] = title, true
	}
	return titles
}

func withKeyTitles(sets map[access.Identity]access.Set, titles map[string]string) map[access.Identity]access.Set {
	renamed := make(map[access.Identity]access.Set, len(sets))
	for who, set := range sets {
		if who.Type == string(iam.TypeServiceAccount) {
			who.Name = titles[who.Name]
		}
		renamed[who] = set
	}
	return renamed
}

// previewAccess returns who would gain and lose what by the plan.
// It reads what bears on access and the plan did not need: roles, and the policies of the other buckets.
func (p *plan) previewAccess(ctx context.Context) ([]AccessChange, error) {
	if len(p.changes) == 0 {
		return []AccessChange{}, nil
	}
	var roles query.RoleSettings
	var buckets []iam.Bucket
	var rolesErr, bucketsErr error
	var isFiltered bool
	_ = parallel.All( // Each error is kept apart, since a refusal only limits the answer.
		func() error {
			if p.signIns == nil && p.changesAny(KindPolicy, KindGroup) {
				roles, rolesErr = query.FetchRoleSettings(ctx, p.current.admin)
			}
			return nil
		},
		func() error {
			if p.current.server.BucketPolicies.ReachSigned() {
				buckets, bucketsErr = p.current.admin.Buckets(ctx, client.AccessDetails())
			}
			return nil
		},
		func() error {
			isFiltered = p.current.server.BucketPolicies.ReachSigned() && p.current.caller.Type != iam.TypeRoot &&
				!p.current.admin.ListsEveryBucket(ctx)
			return nil
		},
	)
	var unlisted unlistedHolders
	if errors.Is(rolesErr, iam.AccessDenied) {
		p.notes.addf("the caller may not read the plugin and the OpenID providers, so any policy may be a role's")
		unlisted = unlistedHolders{alone: everyName, besideOthers: everyName}
		if p.current.server.Evaluation.ClaimsNameGroups {
			unlisted.groups = everyName
		}
	} else if rolesErr != nil {
		return nil, rolesErr
	}
	if bucketsErr != nil && !errors.Is(bucketsErr, iam.AccessDenied) {
		return nil, bucketsErr
	}

	before, after := p.statesWithBuckets(buckets)
	rolesAfter := roles
	if p.signIns != nil {
		roles, rolesAfter = p.signIns.lasting().roleSettings(nil), p.signIns.desired.roleSettings(p.signIns.all)
	}
	unlisted = unlisted.withUsersOf(rolesAfter)
	if keys := p.current.KeysOfRemovedDirectory(); len(keys) > 0 && p.changesAny(KindPolicy) {
		p.notes.addf("keys from a directory that was removed may hold any policy: %s", phrase.Some(keys, namesShown))
		unlisted.alone, unlisted.besideOthers = everyName, everyName
	}
	var readings []accessSides
	for _, server := range slices.Backward(p.current.server.Candidates()) {
		readings = append(readings, accessSides{
			before:       p.accessSnapshot(server, before, roles),
			after:        p.accessSnapshot(server, after, rolesAfter),
			predecessors: p.predecessors(),
			handovers:    p.handovers(),
			unlisted:     unlisted,
		})
	}
	hidden := func(bucket iam.Bucket) bool { return bucket.PolicyHidden }
	someUnread := bucketsErr != nil || isFiltered || slices.ContainsFunc(buckets, hidden)
	if someUnread && p.current.server.BucketPolicies.DenyBindsSigned {
		p.notes.addf("the caller may not read every bucket's policy, so a Deny in one may limit the access shown")
	}
	if someUnread && p.current.server.BucketPolicies.AllowServesSigned {
		readings = append(readings, readings[0].withUnreadBucketsOpen(buckets))
	}
	unseen, err := p.readingWithUnseenGroups(ctx, readings[0])
	return compareAccess(p.current.readAt, append(readings, unseen...)...), err
}

func (p *plan) changesAny(kinds ...Kind) bool {
	return slices.ContainsFunc(p.changes, func(change Change) bool { return slices.Contains(kinds, change.id.kind) })
}

// statesWithBuckets returns the current and the desired state, each with the policies of all the buckets.
// A policy that is hidden and does not change is left out, and withUnreadBucketsOpen allows for it.
func (p *plan) statesWithBuckets(buckets []iam.Bucket) (before, after *iam.State) {
	before, after = cloneState(p.current.State), cloneState(p.desired)
	for _, bucket := range buckets {
		was, will := before.Buckets[bucket.Name], after.Buckets[bucket.Name]
		if !bucket.PolicyHidden && sameDocument(was.Policy, will.Policy, p.current.server) {
			before.Buckets[bucket.Name], after.Buckets[bucket.Name] = bucket, bucket
		}
	}
	return before, after
}

func (p *plan) accessSnapshot(server *backend.Server, state *iam.State, roles query.RoleSettings) *access.Snapshot {
	view := &access.Snapshot{Server: server, State: state, Root: rootName(p.current.caller), SignIns: p.current.SignIns}
	view.Roles = roles.Roles(view)
	return view
}

func (p *plan) predecessors() map[string]string {
	replaced := map[string]string{}
	for _, credential := range p.deliveries {
		if credential.renews {
			replaced[credential.AccessKey] = credential.Replaces
		}
	}
	return replaced
}
