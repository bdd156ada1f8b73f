package query

import (
	"context"
	"maps"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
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
