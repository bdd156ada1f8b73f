package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// No copy carries a directory's memberships: the target finds them by its own setting. It shows them only for groups
// that hold a policy there. For the others the source's are expected, and they are checked once the copy is written.

// assumeMemberships is for the people whose groups the source does not show, as a backup shows nobody's. They are
// taken to have those that the target finds, and those that their keys record.
func (c *copier) assumeMemberships(people []string) {
	recorded := map[string][]string{}
	for _, key := range c.source.ServiceAccounts {
		if key.LDAP != nil {
			recorded[key.ParentUser] = iam.NameSet(recorded[key.ParentUser], key.LDAP.Groups)
		}
	}
	copiedGroups := sortedNames(c.source.Groups)
	for _, dn := range people {
		user := c.source.Users[dn]
		user.Groups = common(c.expectedGroups(c.current.Users[dn], recorded[dn]), copiedGroups)
		c.source.Users[dn] = user
	}
	c.withAssumedGroups = people
}

// expectMemberships gives the copied people and their keys the groups that they will have on the target.
func (c *copier) expectMemberships(ctx context.Context) error {
	if !c.current.HasDirectory {
		return nil
	}
	// A group filter may read the login, and a key keeps the one with which it was made.
	var otherLogins []string
	for _, key := range c.source.ServiceAccounts {
		if c.hasOtherLogin(key) {
			otherLogins = append(otherLogins, key.LDAP.Login)
		}
	}
	byLogin, err := c.current.admin.LDAPUsers(ctx, iam.NameSet(otherLogins))
	if err != nil {
		return err
	}
	for accessKey, key := range c.source.ServiceAccounts {
		onTarget, exists := c.current.ServiceAccounts[accessKey]
		switch {
		case key.LDAP == nil:
		case exists && onTarget.LDAP != nil:
			key.LDAP = onTarget.LDAP
		case c.hasOtherLogin(key):
			key.LDAP = withGroups(key.LDAP, c.expectedGroups(byLogin[key.LDAP.Login], key.LDAP.Groups))
		default:
			// The source's key may still have groups that its person has left, and a new one will not.
			unseen := iam.Without(key.LDAP.Groups, sortedNames(c.source.Groups))
			onSource := iam.NameSet(unseen, c.source.Users[key.ParentUser].Groups)
			key.LDAP = withGroups(key.LDAP, c.expectedGroups(c.current.Users[key.ParentUser], onSource))
		}
		c.source.ServiceAccounts[accessKey] = key
	}
	for dn, user := range c.source.Users {
		if user.LDAP {
			user.Groups = c.expectedGroups(c.current.Users[dn], user.Groups)
			c.source.Users[dn] = user
		}
	}
	return nil
}

func (c *copier) hasOtherLogin(key iam.ServiceAccount) bool {
	return key.LDAP != nil && key.LDAP.Login != c.source.Users[key.ParentUser].Login
}

func withGroups(signIn *policy.LDAPSignIn, groups []string) *policy.LDAPSignIn {
	return &policy.LDAPSignIn{Login: signIn.Login, Groups: groups, AllGroups: signIn.AllGroups}
}

// expectedGroups joins the groups that the target shows for a person with those of the source that it cannot show.
func (c *copier) expectedGroups(onTarget iam.User, onSource []string) []string {
	return iam.NameSet(onTarget.Groups, slices.DeleteFunc(slices.Clone(onSource), c.showsMembers))
}

func (c *copier) showsMembers(group string) bool { return len(c.current.Groups[group].Policies) > 0 }

// withoutOwnLDAPGroups drops from a comparison the directory's groups that hold policies only on the target.
// What they give to those who are copied stays in it.
func (c *copier) withoutOwnLDAPGroups(changes []AccessChange) []AccessChange {
	for i, change := range changes {
		changes[i].Identities = slices.DeleteFunc(change.Identities, func(who access.Identity) bool {
			_, isCopied := c.source.Groups[who.Name]
			return who.Type == access.TypeLDAPGroup && !isCopied
		})
	}
	return slices.DeleteFunc(changes, func(change AccessChange) bool { return len(change.Identities) == 0 })
}

// verifyMemberships fails if the target, as it was read back, puts a copied person in other groups than were expected.
func (c *copier) verifyMemberships(ctx context.Context, target *snapshot) error {
	unseen, err := target.admin.WithUnseenGroups(ctx, maps.Values(target.Users))
	if err != nil {
		return err
	}
	holdsNothing := func(group string) bool { return len(target.Groups[group].Policies) == 0 }
	unexpected := namesWhere(c.source.Users, func(user iam.User) bool {
		found, isShown := target.Users[user.Name]
		return user.LDAP && isShown && !slices.Equal(found.Groups, slices.DeleteFunc(slices.Clone(user.Groups), holdsNothing))
	})
	unexpected = iam.Without(unexpected, slices.Concat(unseen, c.withAssumedGroups))
	if len(unexpected) == 0 {
		return nil
	}
	return iam.Errorf(iam.Failed, "the copy was written, but the target's directory has other groups for %s, "+
		"who may have gained access", phrase.Some(unexpected, namesShown)).
		WithHint("A dry run shows how. Check that both servers use one directory.").
		WithRemedy(iam.RemedyDryRun, "")
}
