package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// TypeUnattachedPolicy is the type of identity, in the Access of a copy or a diff, that stands for whoever is given
// a policy that no user or group holds. An identity provider's users may have it.
const TypeUnattachedPolicy = "policy"

// accessOnSource returns the source as its own server reads it: the access that the copy is to keep.
func (c *copier) accessOnSource(original source) *access.Snapshot {
	state := cloneState(c.source)
	// A backup may leave out the built-in policies.
	state.Policies = policy.Builtins(original.server)
	maps.Copy(state.Policies, c.source.Policies)
	state.Buckets = map[string]iam.Bucket{}
	for name, stored := range original.buckets.byName {
		// The policy of a bucket that is left out may hold a Deny that the copied users would be rid of.
		bindsUsers := c.leftOut.has(KindBucket, name) && original.server.BucketPolicies.ReachSigned()
		if _, copied := c.source.Buckets[name]; copied || bindsUsers {
			state.Buckets[name] = stored
		}
	}
	return &access.Snapshot{Server: original.server, State: state}
}

// translate rewrites the source for the target, and returns how.
func (c *copier) translate(meant *access.Snapshot, roles signIns, options CopyOptions) translate.Result {
	target := &access.Snapshot{Server: c.current.server, State: withoutSuspensions(c.current.State)}
	result := translate.State(meant, target, translate.Options{
		AsWritten: options.AsWritten, KeepUnknown: options.AllowUnknown,
		HoldsGrants: manifest.IsGrantPolicy, RolePolicies: roles.policies(), Now: c.current.readAt,
	})
	buckets := c.source.Buckets
	for name, onTarget := range buckets {
		onTarget.Policy = result.State.Buckets[name].Policy
		buckets[name] = onTarget
		if _, exists := c.current.Buckets[name]; exists || onTarget.Policy != nil {
			continue
		}
		if !onTarget.ObjectLock {
			delete(buckets, name)
		}
		if meant.State.Buckets[name].Policy != nil {
			c.notes.addf("the policy of the bucket %s is not copied, since none of it would have an effect", name)
		}
	}
	c.source, result.State.Buckets = result.State, buckets
	c.notes = append(c.notes, result.Notes...)
	return result
}

// attachRewrites shows with each change how its policy was translated.
func attachRewrites(changes []Change, rewritten []translate.Rewritten) {
	byEntry := map[entryID][]translate.Rewrite{}
	for _, entry := range rewritten {
		byEntry[entryID{Kind(entry.Kind), entry.Name}] = entry.Rewrites
	}
	for i, change := range changes {
		if change.Action != Delete {
			changes[i].Rewrites = byEntry[change.id]
		}
	}
}

// compareWithSource works out who, of those that are copied, will gain or lose what on the target.
// roles are the source's, doubts what no comparison can settle, and bystanders the gains of those who are not copied.
func (c *copier) compareWithSource(meant *access.Snapshot, roles signIns, doubts, bystanders []AccessChange) {
	before, after := cloneState(meant.State), cloneState(c.desired)
	for _, state := range []*iam.State{before, after} {
		keepOnly(state.Users, c.source.Users)
		keepOnly(state.Groups, c.source.Groups)
		keepOnly(state.ServiceAccounts, c.source.ServiceAccounts)
		maps.DeleteFunc(state.Policies, func(name string, _ *policy.Document) bool {
			return c.leftOut.has(KindPolicy, name)
		})
	}
	for dn, group := range c.desired.Groups {
		if group.LDAP {
			after.Groups[dn] = group // No copy can take a person out of it.
		}
	}
	keepOnly(after.Buckets, before.Buckets)
	for accessKey, key := range before.ServiceAccounts {
		// A key of root has another parent there.
		key.ParentUser = after.ServiceAccounts[accessKey].ParentUser
		before.ServiceAccounts[accessKey] = key
	}
	dropUndefinedPolicies(before)
	sides := accessSides{
		before: &access.Snapshot{Server: meant.Server, State: before},
		after:  &access.Snapshot{Server: c.current.server, State: after},
	}
	c.addCopiedRoles(sides, roles)
	compared := compareServers(c.current.readAt, sides, withoutSuspensions(c.current.State))
	c.access = slices.Concat(c.withoutOwnLDAPGroups(compared), c.unseenBucketDenies(), doubts)
	uncompared := translate.Uncompared(sides.before, sides.after)
	c.sameAccess = len(c.access) == 0 && len(uncompared) == 0
	c.access = append([]AccessChange{}, slices.Concat(c.access, bystanders)...)
	sortByUrgency(c.access)

	isOutdated := func(exception string) bool { return slices.Contains(c.accessExceptions, exception) }
	c.exceptions = slices.DeleteFunc(c.exceptions, isOutdated)
	c.accessExceptions = slices.Concat(uncompared, describeDifferences(c.access))
	c.exceptions = append(c.exceptions, c.accessExceptions...)
}

// describeDifferences says for whom access is wider on the target, and for whom narrower.
func describeDifferences(changes []AccessChange) (exceptions noteList) {
	var wider, narrower []string
	for _, change := range changes {
		if change.MayGain() {
			wider = append(wider, identityTitles(change)...)
		}
		if len(change.Losses) > 0 {
			narrower = append(narrower, identityTitles(change)...)
		}
	}
	if len(wider) > 0 {
		exceptions.addf("access is wider on the target, or may be, for %s", phrase.Some(iam.NameSet(wider), namesShown))
	}
	if len(narrower) > 0 {
		exceptions.addf("some access is lost on the target by %s", phrase.Some(narrower, namesShown))
	}
	return exceptions
}

// dropUndefinedPolicies detaches the policies that a state lacks. Only a server that skips them lets a user hold one.
func dropUndefinedPolicies(state *iam.State) {
	defined := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return state.Policies[name] == nil })
	}
	for name, user := range state.Users {
		user.Policies = defined(user.Policies)
		state.Users[name] = user
	}
	for name, group := range state.Groups {
		group.Policies = defined(group.Policies)
		state.Groups[name] = group
	}
}

func keepOnly[Name comparable, Value any](entries, wanted map[Name]Value) {
	maps.DeleteFunc(entries, func(name Name, _ Value) bool {
		_, isWanted := wanted[name]
		return !isWanted
	})
}

// compareServers returns all that differs between two servers' access, on each release that they may be.
// sofar is what the second server held before a copy, and is empty for a diff.
func compareServers(now time.Time, sides accessSides, sofar *iam.State) []AccessChange {
	before, after := *sides.before, *sides.after
	before.State = translate.AsEnabled(sides.before.State, sides.after.State)
	after.State = translate.AsEnabled(sides.after.State, sides.before.State)
	sofar = translate.AsEnabled(sofar, sides.before.State)
	enabled := sides
	enabled.before, enabled.after = &before, &after
	changes := onEveryRelease(enabled, func(sides accessSides) []AccessChange {
		return append(compareCopies(now, sides), legalHolds(now, sides, sofar)...)
	})
	// A group that stays disabled gives nothing. What would come of enabling it is listed under its members.
	return withoutIdentities(changes, func(who access.Identity) bool {
		isDisabledIn := func(side *access.Snapshot) bool { return side.State.Groups[who.Name].Status == iam.Disabled }
		return who.Type == access.TypeGroup && isDisabledIn(sides.before) && isDisabledIn(sides.after)
	})
}

// withoutIdentities drops some identities from the changes, and the changes that are then about nobody.
func withoutIdentities(changes []AccessChange, isDropped func(access.Identity) bool) []AccessChange {
	for i, change := range changes {
		changes[i].Identities = slices.DeleteFunc(change.Identities, isDropped)
	}
	return slices.DeleteFunc(changes, func(change AccessChange) bool { return len(change.Identities) == 0 })
}

// compareCopies compares the identities of two servers, and the policies of both that nobody holds on the first.
func compareCopies(now time.Time, sides accessSides) []AccessChange {
	from, to := translate.ComparedAs(sides.before.Server, sides.after.Server)
	sides.before = &access.Snapshot{Server: from, State: sides.before.State, Roles: sides.before.Roles}
	sides.after = &access.Snapshot{Server: to, State: sides.after.State, Roles: sides.after.Roles}
	before, after := setsOfCopies(sides)
	changes := []AccessChange{}
	engine := access.NewEngine(now)
	for _, change := range engine.CompareAll(before, after) {
		changes = append(changes, AccessChange{Change: change})
	}
	changes = slices.Concat(changes, sides.newEscapes(engine, changes), widenings(engine, sides),
		forcedDeletes(now, sides), spoofedGains(now, sides, changes))
	sortByUrgency(changes)
	return changes
}

func identityTitles(change AccessChange) []string {
	titles := make([]string, len(change.Identities))
	for i, who := range change.Identities {
		switch who.Type {
		case string(iam.TypeAnonymous):
			titles[i] = "unsigned requests"
		case TypeSignedCallers:
			titles[i] = "signed requests"
		case string(iam.TypeServiceAccount):
			titles[i] = "key " + who.Name
		default:
			titles[i] = who.Type + " " + who.Name
		}
	}
	return titles
}

// widerError lists who would gain what on the target. It is nil if nobody would.
func (c *copier) widerError(from *backend.Server) error {
	const changesShown, rowsShown = 10, 3
	var lines []string
	gainsListings := false
	for _, change := range c.access {
		var gains []string
		for _, row := range access.Rows(change.Gains) {
			gains = append(gains, row.String())
			_, listsVersions := row.Right(access.ListVersions)
			gainsListings = gainsListings || listsVersions
		}
		holders := phrase.Some(identityTitles(change), namesShown)
		if change.When != "" {
			holders += ", " + change.When
		}
		switch {
		case len(gains) > 0:
			lines = append(lines, holders+": "+phrase.Some(gains, rowsShown))
		case change.MayGain():
			lines = append(lines, holders+": unknown, since "+change.Doubt)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if len(lines) > changesShown {
		lines = append(lines[:changesShown], fmt.Sprintf("and %d more, which a dry run lists", len(lines)-changesShown))
	}
	if gainsListings && listsVersionsToListers(c.current.server) && !listsVersionsToListers(from) {
		lines = append(lines, c.current.server.Title()+
			" lets whoever may list a bucket list its versions too, and no policy can prevent that.")
	}
	if slices.ContainsFunc(c.access, func(change AccessChange) bool { return change.When == ByForcedDelete }) {
		lines = append(lines, c.current.server.Title()+" lets whoever may delete purge every version, of a whole "+
			"folder too (mc rm --purge). No policy can prevent that; object lock does.")
	}
	if slices.ContainsFunc(c.access, func(change AccessChange) bool { return change.When == BySpoofing }) {
		lines = append(lines, c.current.server.Title()+" takes some condition keys, such as s3:prefix, from any "+
			"request header of that name. Lint names the conditions that this defeats.")
	}
	dependsOnRelease := func(change AccessChange) bool { return strings.Contains(change.When, ifRelease) }
	if slices.ContainsFunc(c.access, dependsOnRelease) {
		lines = append(lines, "With admin:ServerInfo, rcadm reads the release and judges only that one.")
	}
	return iam.Errorf(iam.Unsupported,
		"nothing was written, since access would be wider on the target:\n%s", strings.Join(lines, "\n")).
		WithHint("Change the policies at the source, or accept the wider access.").
		WithRemedy(iam.RemedyAcceptWider, "")
}

func listsVersionsToListers(server *backend.Server) bool {
	return slices.Contains(server.Calls.Lookup("s3:ListBucketVersions", false).Actions(), "s3:ListBucket")
}
