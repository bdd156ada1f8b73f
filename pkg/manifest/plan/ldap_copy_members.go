package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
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
	if len(people) > 0 && len(copiedGroups) > 0 {
		c.exceptions.addf("not compared: the groups of %s, which the source does not show", phrase.Some(people, namesShown))
	}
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
	return withoutIdentities(changes, func(who access.Identity) bool {
		_, isCopied := c.source.Groups[who.Name]
		return who.Type == access.TypeLDAPGroup && !isCopied
	})
}

// verifyMemberships compares access again if the target, as it was read back, shows other groups than were expected.
// If somebody has gained by that unasked, it disables the new keys that have such groups, and fails.
func (c *copier) verifyMemberships(ctx context.Context, target *snapshot, acceptWider bool) error {
	unseen, err := target.admin.WithUnseenGroups(ctx, maps.Values(target.Users))
	if err != nil {
		return err
	}
	people, keys := c.adoptMemberships(target, slices.Concat(unseen, c.withAssumedGroups))
	if len(people)+len(keys) == 0 {
		return nil
	}
	c.compareAccess()
	if acceptWider || !slices.ContainsFunc(c.access, AccessChange.MayGain) {
		return nil
	}
	outcome, newKeys := "", iam.Without(keys, sortedNames(c.current.ServiceAccounts))
	for _, accessKey := range newKeys {
		_, _, failure := target.admin.UpdateServiceAccount(ctx, accessKey, client.KeyUpdate{Status: iam.Disabled})
		err = cmp.Or(err, failure)
	}
	if err != nil {
		outcome = "; their new keys could not all be disabled: " + err.Error()
	} else if len(newKeys) > 0 {
		outcome = "; these new keys are now disabled: " + strings.Join(newKeys, ", ")
	}
	for _, accessKey := range keys {
		people = append(people, c.desired.ServiceAccounts[accessKey].ParentUser)
	}
	return iam.Errorf(iam.Failed,
		"the copy was written, but the target finds other groups for %s, and so access is wider%s",
		phrase.Some(iam.NameSet(people), namesShown), outcome).
		WithHint("Check the target's LDAP setting, and then make those keys again.")
}

// adoptMemberships gives the copied people and keys the groups that the target shows for them, and returns those
// whose groups it changed. It passes over the people whose groups one side does not show, but not over their keys.
func (c *copier) adoptMemberships(target *snapshot, unseen []string) (people, keys []string) {
	holdsNothing := func(group string) bool { return len(target.Groups[group].Policies) == 0 }
	differ := func(expected, found []string) bool {
		return !slices.Equal(
			slices.DeleteFunc(iam.NameSet(expected), holdsNothing), slices.DeleteFunc(iam.NameSet(found), holdsNothing))
	}
	for _, dn := range iam.Without(sortedNames(c.source.Users), unseen) {
		user := c.desired.Users[dn]
		if found := target.Users[dn]; found.LDAP && differ(user.Groups, found.Groups) {
			user.Groups = found.Groups
			c.desired.Users[dn], people = user, append(people, dn)
		}
	}
	for _, accessKey := range sortedNames(c.source.ServiceAccounts) {
		key, found := c.desired.ServiceAccounts[accessKey], target.ServiceAccounts[accessKey].LDAP
		if key.LDAP != nil && found != nil && differ(key.LDAP.Groups, found.Groups) {
			key.LDAP = found
			c.desired.ServiceAccounts[accessKey], keys = key, append(keys, accessKey)
		}
	}
	return people, keys
}
