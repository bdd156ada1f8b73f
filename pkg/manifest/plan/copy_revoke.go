package plan

import (
	"slices"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// kindSuspension marks, among what is left out, the users who are suspended on the source.
const kindSuspension Kind = "suspension"

// leaveOutHalfChanged leaves out the users that a run has suspended on the source, with their groups and policies.
// Any of those may lack a Deny that the run has not yet put back.
func (c *copier) leaveOutHalfChanged(original *iam.State) {
	present := entriesOf(c.source)
	for _, name := range suspendedUsers(original) {
		c.leftOut[entryID{kindSuspension, name}] = true
		for _, id := range append(sourcesOfRights(original, original.Users[name]), entryID{KindUser, name}) {
			if present[id] && !c.leftOut[id] {
				c.leaveOut(id, "a run on the source has not finished changing the rights of "+name)
			}
		}
	}
}

// carryRevocations deals with the entries that are left out but that the target already has. None of them may
// go on allowing there what the source has taken away. whole is the source before anything was left out.
// What a directory supersedes allows nothing, and cannot be changed.
func (c *copier) carryRevocations(whole *iam.State) {
	onTarget := entriesOf(c.desired)
	stale := func(kind Kind, name string) bool { return c.leftOut.has(kind, name) && onTarget.has(kind, name) }
	for name, group := range whole.Groups {
		if stale(KindGroup, name) && !c.desired.Groups[name].Superseded {
			c.revokeFromGroup(group)
		}
	}
	for _, name := range sortedNames(whole.Users) {
		if stale(KindUser, name) && !c.desired.Users[name].Superseded {
			c.revokeFromUser(whole, whole.Users[name])
		}
	}
	for _, accessKey := range sortedNames(whole.ServiceAccounts) {
		if stale(KindKey, accessKey) {
			c.revokeFromKey(whole.ServiceAccounts[accessKey])
		}
	}
}

func (c *copier) revokeFromGroup(original iam.Group) {
	group := c.desired.Groups[original.Name]
	if original.Status == iam.Disabled {
		group.Status = iam.Disabled
	}
	group.Policies = withoutRevoked(group.Policies, original.Policies, c.onlyAllows)
	c.desired.Groups[original.Name] = group
}

func (c *copier) revokeFromUser(whole *iam.State, original iam.User) {
	user := c.desired.Users[original.Name]
	user.Policies = withoutRevoked(user.Policies, original.Policies, c.onlyAllows)
	user.Groups = withoutRevoked(user.Groups, original.Groups, func(name string) bool {
		group := c.desired.Groups[name]
		mayDeny := func(name string) bool { return !c.onlyAllows(name) }
		return group.Status == iam.Enabled && !slices.ContainsFunc(group.Policies, mayDeny)
	})
	secretStays := secretsDiffer(user.SecretKey, original.SecretKey)
	// A suspended user's new secret has had no rights yet, so it must not get those that the target still gives.
	if secretStays && !c.leftOut.has(kindSuspension, user.Name) && iam.CheckUserSecret(original.SecretKey) == nil {
		user.SecretKey = original.SecretKey
		secretStays = false
	}
	switch {
	case original.Status == iam.Disabled || user.Status == iam.Disabled:
		user.Status = iam.Disabled
	case secretStays || !c.staysWithin(whole, original, user):
		user.Status = iam.Disabled
		c.noteDisabled("user " + user.Name)
	}
	c.desired.Users[user.Name] = user
}

// staysWithin reports whether a user is proved to have no right on the target that it lacks on the source.
func (c *copier) staysWithin(whole *iam.State, original, onTarget iam.User) bool {
	// The source has no text for a built-in policy that the target's stands in for.
	documentOnSource := func(name string) *policy.Document {
		if document := whole.Policies[name]; document != nil {
			return document
		}
		return c.desired.Policies[name]
	}
	granted := mergedRights(c.desired, onTarget, func(name string) *policy.Document { return c.desired.Policies[name] })
	allowed := mergedRights(whole, original, documentOnSource)
	return granted == nil || allowed != nil && access.AllowsNoMore(c.current.server, granted, allowed)
}

// mergedRights returns a user's policies as one document, or nil if the user has no rights.
func mergedRights(state *iam.State, user iam.User, documentOf func(name string) *policy.Document) *policy.Document {
	var documents []*policy.Document
	for _, source := range sourcesOfRights(state, user) {
		switch {
		case source.kind == KindGroup && state.Groups[source.name].Status == iam.Disabled:
			return nil
		case source.kind == KindPolicy && documentOf(source.name) != nil:
			documents = append(documents, documentOf(source.name))
		}
	}
	if len(documents) == 0 {
		return nil
	}
	return policy.Merge(documents...)
}

func (c *copier) revokeFromKey(original iam.ServiceAccount) {
	key := c.desired.ServiceAccounts[original.AccessKey]
	if key.Status == iam.Disabled || expired(key, c.current.readAt) {
		return
	}
	// Each revocation is copied if the target can take it. Otherwise the key is disabled in its place.
	carried := true
	if secretsDiffer(key.SecretKey, original.SecretKey) {
		carried = iam.CheckKeySecret(original.SecretKey) == nil && !c.leftOut.has(kindSuspension, key.ParentUser)
		if carried {
			key.SecretKey = original.SecretKey
		}
	}
	if carried && endOf(original).Before(endOf(key)) {
		carried = iam.CheckExpiration(c.current.server, original.Expiration, c.current.readAt) == nil
		if carried {
			key.Expiration = original.Expiration
		}
	}
	if carried && !access.NarrowsAsMuch(c.current.server, "", key.Policy, original.Policy) {
		carried = access.NarrowsAsMuch(c.current.server, "", original.Policy, key.Policy) &&
			c.validateDocument(original.Policy, iam.MaxKeyPolicySize) == nil
		if carried {
			key.Policy = original.Policy
			key.ImpliedPolicy = false
		}
	}
	switch {
	case original.Status == iam.Disabled:
		key.Status = iam.Disabled
	case !carried:
		key.Status = iam.Disabled
		c.noteDisabled("the key " + key.AccessKey)
	}
	c.desired.ServiceAccounts[key.AccessKey] = key
}

func (c *copier) noteDisabled(title string) {
	c.notes.addf("%s is disabled on the target, where it would keep access that the source has revoked", title)
}

// withoutRevoked drops the names that the source lacks, where dropping one can only take rights away.
func withoutRevoked(onTarget, onSource []string, onlyAllows func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(onTarget), func(name string) bool {
		return !slices.Contains(onSource, name) && onlyAllows(name)
	})
}

// onlyAllows reports whether the target's policy of this name is certain to hold no Deny.
func (c *copier) onlyAllows(name string) bool {
	document := c.desired.Policies[name]
	if document == nil {
		return true
	}
	denies := func(statement policy.Statement) bool { return statement.Effect != policy.Allow }
	return document.Unreadable() == "" && !slices.ContainsFunc(document.Statements, denies)
}
