package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/iam"
)

// copier lays a source over a server's state, as far as the server can hold it.
type copier struct {
	*plan
	// source is what is to be copied. It is adapted to the target, and loses whatever is unsupported.
	source      *iam.State
	unsupported []Unsupported
	// leftOut holds the same entries as unsupported.
	leftOut entrySet
	// remedy is an option that would let some of them be copied.
	remedy iam.Remedy
	// onlyOnTarget lists the users and keys that the source lacks and that will still work.
	onlyOnTarget []Entry
	// sameAccess says that everybody who is copied is proved to keep their access.
	sameAccess bool
	// mayLackBucketDenies says that some of the source's bucket policies, which bind its users, could not be seen.
	mayLackBucketDenies bool
	// bucketsUnlisted, unless nil, says why the source listed no buckets.
	bucketsUnlisted error
	// losingSecondFactor is the users whose secret the copy makes work without the code that it needs on the source.
	losingSecondFactor enrolment
	// compareAccess sets access, sameAccess and accessExceptions, which are among the exceptions, by the desired state.
	compareAccess    func()
	accessExceptions []string
	// withAssumedGroups holds the DNs of the people whose groups the source does not show.
	withAssumedGroups []string
	// targetSignIns reads the target's providers and plugin at its first call, for a copy that does not manage them.
	targetSignIns func() (serverSignIns, error)
}

// planCopy returns what would make the target hold the source. It sends no write.
func planCopy(ctx context.Context, target *snapshot, original source, options CopyOptions) (*copier, error) {
	c := &copier{
		plan:        newPlan(target, options.Options),
		source:      portableState(withoutSuspensions(original.State), target.readAt),
		unsupported: []Unsupported{},
		leftOut:     entrySet{},

		targetSignIns: sync.OnceValues(func() (serverSignIns, error) { return readSignIns(ctx, target.admin) }),
	}
	c.noteWhatIsNeverCopied(original)
	if err := c.adaptDirectory(ctx, original); err != nil {
		return nil, err
	}
	// This is taken first, because what is left out must not be pruned either.
	inSource := entriesOf(c.source)

	c.adaptBuckets(original)
	meant := c.accessOnSource(original)
	translated := c.translate(meant, original.signIns.stored, options)
	addEntries(inSource, KindPolicy, c.source.Policies)
	c.seeAsOnTarget()
	if err := c.expectMemberships(ctx); err != nil {
		return nil, err
	}
	c.keepDisabled()
	c.keepRetired()
	whole := cloneState(c.source)
	c.leaveOutHalfChanged(original.State)
	c.adaptKeys(original.root)
	if err := c.leaveOutDeparted(ctx); err != nil {
		return nil, err
	}
	if err := target.compareSecretsBySigningIn(ctx, secretsOf(whole)); err != nil {
		return nil, err
	}
	c.overlaySource()
	c.leaveOutInvalidChanges()
	c.leaveOutDependants()
	c.overlaySource()
	c.carryRevocations(whole)
	c.holdInPlaceOfDisabling()
	c.overlaySignIns(original.signIns, target.signIns, translated.Names)
	if options.Prune {
		c.prune(inSource)
	}
	c.keepSuspensions(entriesOf(c.source))
	c.releaseHolds(entriesOf(c.source))
	c.listChanges()
	c.noteBucketChanges()
	c.listExceptions(inSource)
	c.noteGroupsOnlyOnTarget(inSource)
	if err := c.checkRoleMayWriteKeys(options.DryRun); err != nil {
		return nil, err
	}
	if err := c.protectRoles(ctx); err != nil {
		return nil, err
	}
	if err := c.compareSecondFactors(ctx, original.enrolled); err != nil {
		return nil, err
	}
	attachRewrites(c.changes, translated.Rewritten)
	bystanders, err := c.bystanders()
	if err != nil {
		return nil, err
	}
	byGroups, err := c.gainsByNamingGroups(original.server)
	if err != nil {
		return nil, err
	}
	directory, err := readDirectory(ctx, target.admin, target.HasDirectory)
	if err != nil {
		return nil, err
	}
	doubts := compareDirectories(original.directory, directory, c.source, &c.exceptions)
	c.compareAccess = func() {
		c.compareWithSource(meant, original.signIns.stored, doubts, slices.Concat(bystanders, byGroups))
	}
	c.compareAccess()
	return c, c.checkInterruptions(ctx)
}

func (c *copier) noteWhatIsNeverCopied(original source) {
	expiredKeys := len(original.ServiceAccounts) - len(c.source.ServiceAccounts)
	if expiredKeys > 0 {
		c.notes.addf("expired keys are not copied: %d", expiredKeys)
	}
	if original.FederatedKeysUnread != nil {
		c.exceptions.addf("not seen: the keys of federated users")
	}
	if len(original.Undefined) > 0 {
		c.notes.addf("the policies of OpenID identities, and of names that the source does not define, "+
			"are not copied: %s", phrase.Some(original.Undefined, namesShown))
		c.exceptions.addf("not copied: the policies of %s", phrase.Some(original.Undefined, namesShown))
	}
}

// overlaySource makes the desired state the target's with the source on top, and lists the changes.
func (c *copier) overlaySource() {
	c.desired = withoutSuspensions(c.current.State)
	maps.Copy(c.desired.Buckets, c.source.Buckets)
	maps.Copy(c.desired.Policies, c.source.Policies)
	maps.Copy(c.desired.Groups, c.source.Groups)
	maps.Copy(c.desired.Users, c.source.Users)
	maps.Copy(c.desired.ServiceAccounts, c.source.ServiceAccounts)
	c.resendUncomparedSecrets(secretsOf(c.source))
	c.listChanges()
}

func (c *copier) leaveOut(id entryID, reason string) {
	title := id.name
	switch id.kind {
	case KindBucket:
		delete(c.source.Buckets, id.name)
	case KindPolicy:
		delete(c.source.Policies, id.name)
	case KindGroup:
		delete(c.source.Groups, id.name)
	case KindUser:
		delete(c.source.Users, id.name)
	case KindKey:
		title = keyTitle(c.source.ServiceAccounts[id.name])
		delete(c.source.ServiceAccounts, id.name)
	}
	c.leftOut[id] = true
	c.unsupported = append(c.unsupported, Unsupported{Kind: id.kind, Name: title, Reason: reason})
}

func (c *copier) leaveOutInvalidChanges() {
	for _, change := range c.changes {
		if err := c.validateChange(change); err != nil {
			c.leaveOut(change.id, err.Error())
			c.remedy = cmp.Or(c.remedy, remedyOf(err))
		}
	}
}

// leaveOutDependants never copies a holder without one of its policies or groups, which may have held a Deny.
func (c *copier) leaveOutDependants() {
	require := func(id entryID, kind Kind, names ...string) {
		missing := slices.IndexFunc(names, func(name string) bool { return c.leftOut.has(kind, name) })
		if missing >= 0 && !c.leftOut[id] {
			c.leaveOut(id, fmt.Sprintf("it needs %s %s", kind, names[missing]))
		}
	}
	for _, name := range sortedNames(c.source.Groups) {
		require(entryID{KindGroup, name}, KindPolicy, c.source.Groups[name].Policies...)
	}
	for _, name := range sortedNames(c.source.Users) {
		user := c.source.Users[name]
		require(entryID{KindUser, name}, KindPolicy, user.Policies...)
		require(entryID{KindUser, name}, KindGroup, user.Groups...)
	}
	for _, accessKey := range sortedNames(c.source.ServiceAccounts) {
		require(entryID{KindKey, accessKey}, KindUser, c.source.ServiceAccounts[accessKey].ParentUser)
	}
}

// listExceptions says in what the target will still differ from the source.
func (c *copier) listExceptions(inSource entrySet) {
	c.onlyOnTarget = c.workingCredentials(c.entriesBeyond(inSource))
	if len(c.onlyOnTarget) > 0 {
		c.exceptions.addf("working only on the target: %s", phrase.Some(credentialNames(c.onlyOnTarget), namesShown))
	}
	var titles []string
	for _, entry := range c.unsupported {
		titles = append(titles, fmt.Sprintf("%s %s", entry.Kind, entry.Name))
	}
	if len(titles) > 0 {
		c.exceptions.addf("not copied: %s", phrase.Some(titles, namesShown))
	}
}
