package plan

import (
	"context"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/iam"
)

// adaptDirectory respells the source's DNs as the target does. It leaves out, each by name, the people, groups and
// keys that the target's directory lacks, which is all of them if it has none.
func (c *copier) adaptDirectory(ctx context.Context, original source) error {
	users := namesWhere(c.source.Users, func(user iam.User) bool { return user.LDAP })
	groups := namesWhere(c.source.Groups, func(group iam.Group) bool { return group.LDAP })
	if len(users)+len(groups) == 0 && !original.HasDirectory {
		return nil
	}
	c.directoryScope = scopePoliciesAndKeys
	if err := c.current.learnDirectory(ctx); err != nil {
		return err
	}
	stored, reason := spellings{}, "the target has no LDAP directory"
	if c.current.HasDirectory {
		reason = "the target's directory has no such user"
		err := checkSpelledOnce(slices.Concat(users, groups))
		if err != nil {
			return err
		}
		if stored, err = c.meetDirectory(ctx, iam.NameSet(users), groups); err != nil {
			return err
		}
	} else if len(groups) > 0 {
		c.notes.addf("every member of the directory's groups loses access, and only the directory can list them all")
	}
	for _, dn := range groups {
		group := c.source.Groups[dn]
		group.Name = stored.of(dn)
		c.source.Groups[dn] = group
		if rename(c.source.Groups, dn, group.Name); group.Name == "" {
			c.unsupported = append(c.unsupported, Unsupported{Kind: KindLDAPGroup, Name: dn, Reason: reason})
		}
	}
	for _, dn := range users {
		user := c.source.Users[dn]
		user.Name, user.Groups = stored.of(dn), stored.ofAll(user.Groups)
		c.source.Users[dn] = user
		if rename(c.source.Users, dn, user.Name); user.Name == "" {
			c.unsupported = append(c.unsupported, Unsupported{Kind: KindLDAPUser, Name: dn, Reason: reason})
		}
	}
	c.adaptLDAPKeys(original.State, stored, reason)
	err := c.learnGroupsByLogin(ctx, func(dn string) string { return c.source.Users[dn].Login })
	c.assumeMemberships(stored.ofAll(original.withUnseenGroups))
	return err
}

func (s spellings) ofAll(dns []string) []string {
	var stored []string
	for _, dn := range dns {
		stored = append(stored, s.of(dn))
	}
	return iam.Without(stored, []string{""})
}

func (c *copier) adaptLDAPKeys(original *iam.State, stored spellings, whyNoUser string) {
	for _, accessKey := range sortedNames(c.source.ServiceAccounts) {
		key := c.source.ServiceAccounts[accessKey]
		switch {
		case !original.Users[key.ParentUser].LDAP:
		case stored.of(key.ParentUser) == "":
			c.leaveOut(entryID{KindKey, accessKey}, whyNoUser)
		default:
			key.ParentUser = stored.of(key.ParentUser)
			c.source.ServiceAccounts[accessKey] = key
		}
	}
}

// seeAsOnTarget marks the source's local users and groups as superseded if the target has a directory, and only then.
func (c *copier) seeAsOnTarget() {
	for name, user := range c.source.Users {
		user.Superseded = !user.LDAP && c.current.HasDirectory
		c.source.Users[name] = user
	}
	for name, group := range c.source.Groups {
		group.Superseded = !group.LDAP && c.current.HasDirectory
		c.source.Groups[name] = group
	}
}

// noteGroupsOnlyOnTarget names the directory's groups that give their members something there and not on the source.
func (c *copier) noteGroupsOnlyOnTarget(inSource entrySet) {
	names := namesWhere(c.desired.Groups, func(group iam.Group) bool {
		return group.LDAP && len(group.Policies) > 0 && !inSource.has(KindGroup, group.Name)
	})
	if len(names) > 0 {
		c.exceptions.addf("holding policies only on the target: %s", phrase.Some(names, namesShown))
	}
}

// holdInPlaceOfDisabling stops the directory's users whom the copy would disable, which no server can.
// A later copy that can carry them takes the hold away, since the source lacks it.
func (c *copier) holdInPlaceOfDisabling() {
	for name, user := range c.desired.Users {
		if user.LDAP && user.Status == iam.Disabled {
			user.Status, user.Policies = iam.Enabled, withHold(user.Policies)
			c.desired.Users[name], c.desired.Policies[holdPolicy] = user, holdDocument()
		}
	}
}

// leaveOutDeparted leaves out new policies and keys for the people and groups that are missing from the target's
// directory. MinIO would refuse them.
func (c *copier) leaveOutDeparted(ctx context.Context) error {
	if !c.current.HasDirectory {
		return nil
	}
	gains := map[string][]entryID{}
	for _, accessKey := range sortedNames(c.source.ServiceAccounts) {
		owner := c.source.Users[c.source.ServiceAccounts[accessKey].ParentUser]
		if _, exists := c.current.ServiceAccounts[accessKey]; owner.LDAP && !exists {
			gains[owner.Name] = append(gains[owner.Name], entryID{KindKey, accessKey})
		}
	}
	for dn, user := range c.source.Users {
		if user.LDAP && len(iam.Without(user.Policies, c.current.Users[dn].Policies)) > 0 {
			gains[dn] = append(gains[dn], entryID{KindUser, dn})
		}
	}
	groups := namesWhere(c.source.Groups, func(group iam.Group) bool {
		return group.LDAP && len(iam.Without(group.Policies, c.current.Groups[group.Name].Policies)) > 0
	})
	lookup, err := c.current.admin.LookUpLDAPHolders(ctx, sortedNames(gains), groups)
	notFound := lookup.Unchecked
	for _, departed := range lookup.Missing {
		notFound = append(notFound, departed.User+departed.Group)
		if departed.Group != "" {
			c.leaveOut(entryID{KindGroup, departed.Group}, "the target's directory has no such group")
		}
		for _, id := range gains[departed.User] {
			c.leaveOut(id, "the person has left the target's directory")
		}
	}
	c.inDirectory = iam.Without(append(sortedNames(gains), groups...), notFound)
	return err
}
