package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// serverDirectory is how a server reads its directory. The zero value is that of a server without one.
type serverDirectory struct {
	exists bool
	// setting is nil if the caller may not read it.
	setting *iam.LDAPSetting
}

func readDirectory(ctx context.Context, admin *client.Client, hasDirectory bool) (serverDirectory, error) {
	if !hasDirectory {
		return serverDirectory{}, nil
	}
	directory, err := admin.Directory(ctx)
	if errors.Is(err, iam.AccessDenied) {
		return serverDirectory{exists: true}, nil
	}
	return serverDirectory{exists: true, setting: &directory.LDAPSetting}, err
}

// compareDirectories returns a doubt about all who hold a policy in a state, if the second server searches its
// directory in another way. No server lists whom a search finds, so nothing can settle that.
func compareDirectories(first, second serverDirectory, state *iam.State, exceptions *noteList) []AccessChange {
	holders := directoryHolders(state)
	switch {
	case !first.exists || !second.exists || len(holders) == 0:
		return nil
	case first.setting == nil || second.setting == nil:
		exceptions.addf("not compared: the LDAP settings, which take admin:ConfigUpdate to read")
		return nil
	case !strings.EqualFold(first.setting.Address, second.setting.Address):
		exceptions.addf("not compared: the members in the directories at %s and %s",
			first.setting.Address, second.setting.Address)
	}
	differing := differingSearches(*first.setting, *second.setting)
	if len(differing) == 0 {
		return nil
	}
	doubt := "the servers may find other people, as their LDAP settings differ in " + strings.Join(differing, " and ")
	return []AccessChange{{Change: access.Change{Identities: holders, Comparison: unknownGain(doubt)}}}
}

func directoryHolders(state *iam.State) []access.Identity {
	var holders []access.Identity
	for _, dn := range namesWhere(state.Groups, func(group iam.Group) bool { return group.LDAP }) {
		holders = append(holders, access.Identity{Type: access.TypeLDAPGroup, Name: dn})
	}
	for _, dn := range namesWhere(state.Users, func(user iam.User) bool { return user.LDAP }) {
		holders = append(holders, access.Identity{Type: string(iam.TypeLDAPUser), Name: dn})
	}
	return holders
}

// differingSearches names the parts of two settings that decide who is found, and differ.
func differingSearches(a, b iam.LDAPSetting) []string {
	sameBases := func(a, b []string) bool {
		sameDN := func(a, b string) bool { return iam.FoldDN(a) == iam.FoldDN(b) }
		return slices.EqualFunc(iam.NameSet(a), iam.NameSet(b), sameDN)
	}
	isSame := map[string]bool{
		"the user base":    sameBases(a.UserBases, b.UserBases),
		"the user filter":  strings.EqualFold(a.UserFilter, b.UserFilter),
		"the group base":   sameBases(a.GroupBases, b.GroupBases),
		"the group filter": strings.EqualFold(a.GroupFilter, b.GroupFilter),
	}
	return namesWhere(isSame, func(same bool) bool { return !same })
}
