package plan

import (
	"context"
	"errors"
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

// readDirectorySetting returns nil if the server has no directory, or the caller may not read its setting.
func readDirectorySetting(ctx context.Context, admin *client.Client, hasDirectory bool) (*iam.LDAPSetting, error) {
	if !hasDirectory {
		return nil, nil
	}
	directory, err := admin.Directory(ctx)
	if errors.Is(err, iam.AccessDenied) {
		return nil, nil
	}
	return &directory.LDAPSetting, err
}

// doubtsOfMemberships returns a doubt if the servers search for groups in different ways, and the target cannot show
// what comes of that.
func (c *copier) doubtsOfMemberships(ctx context.Context, onSource *iam.LDAPSetting) ([]AccessChange, error) {
	unshown := namesWhere(c.source.Groups, func(group iam.Group) bool {
		return group.LDAP && len(group.Policies) > 0 && !c.showsMembers(group.Name)
	})
	if len(unshown) == 0 || onSource == nil {
		return nil, nil
	}
	onTarget, err := readDirectorySetting(ctx, c.current.admin, c.current.HasDirectory)
	if err != nil || onTarget == nil || searchesGroupsAlike(*onSource, *onTarget) {
		return nil, err
	}
	change := access.Change{Comparison: unknownGain(
		"the target has another LDAP group base or group filter, and so may find other members")}
	for _, dn := range unshown {
		change.Identities = append(change.Identities, access.Identity{Type: access.TypeLDAPGroup, Name: dn})
	}
	return []AccessChange{{Change: change}}, nil
}

func searchesGroupsAlike(a, b iam.LDAPSetting) bool {
	sameDN := func(a, b string) bool { return iam.FoldDN(a) == iam.FoldDN(b) }
	return strings.EqualFold(a.GroupFilter, b.GroupFilter) &&
		slices.EqualFunc(iam.NameSet(a.GroupBases), iam.NameSet(b.GroupBases), sameDN)
}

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
func (c *copier) verifyMemberships(target *snapshot) error {
	holdsNothing := func(group string) bool { return len(target.Groups[group].Policies) == 0 }
	unexpected := namesWhere(c.source.Users, func(user iam.User) bool {
		found, isShown := target.Users[user.Name]
		expected := slices.DeleteFunc(slices.Clone(user.Groups), holdsNothing)
		// Without the login, a group filter may find none of them.
		return user.LDAP && isShown && found.Login == user.Login && !slices.Equal(found.Groups, expected)
	})
	if len(unexpected) == 0 {
		return nil
	}
	return iam.Errorf(iam.Failed, "the copy was written, but the target's directory has other groups for %s, "+
		"who may have gained access", phrase.Some(unexpected, namesShown)).
		WithHint("A dry run shows how. Compare the two servers' LDAP settings.").
		WithRemedy(iam.RemedyDryRun, "")
}
