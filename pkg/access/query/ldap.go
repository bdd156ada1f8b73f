package query

import (
	"context"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// peopleShown is how many DNs a note spells out.
const peopleShown = 3

// noteUnseenGroups marks a snapshot in which some of a directory's users may lack groups, and names those users.
func noteUnseenGroups(ctx context.Context, admin *client.Client, snapshot *access.Snapshot) error {
	withoutLogin, err := admin.WithUnseenGroups(ctx, maps.Values(snapshot.State.Users))
	if snapshot.GroupsNeedLogin = len(withoutLogin) > 0; snapshot.GroupsNeedLogin {
		snapshot.Notes = append(snapshot.Notes, "Not seen: the groups of "+phrase.Some(withoutLogin, peopleShown)+
			", which may allow or deny more. The directory needs a login to find them: ask can-i with --as LOGIN.")
	}
	return err
}

// noteShedDenies says so if a person may be able to get rid of the Deny of one of the directory's groups.
func noteShedDenies(ctx context.Context, admin *client.Client, snapshot *access.Snapshot) error {
	denies := func(name string) bool { return snapshot.State.Policies[name].HasDeny() }
	for _, group := range snapshot.State.Groups {
		if group.LDAP && slices.ContainsFunc(group.Policies, denies) {
			byLogin, err := admin.GroupsNeedLogin(ctx)
			if byLogin {
				snapshot.Notes = append(snapshot.Notes, "Not shown: "+iam.OtherSpellingsShedGroups+".")
			}
			return err
		}
	}
	return nil
}
