package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/rcadm/rcadm/pkg/iam"
)

// If two removals of users overlap on RustFS, a group can go on listing one of them, and a new user of that name gets
// the group's rights. The user's own record shows that only once the server has reloaded, as it does every two minutes.

// staleMemberships returns, for each member that is no user, the groups that list it.
func staleMemberships(state *iam.State) map[string][]string {
	stale := map[string][]string{}
	for name, group := range state.Groups {
		for _, member := range group.Members {
			if state.Users[member].Status == "" {
				stale[member] = iam.NameSet(stale[member], []string{name})
			}
		}
	}
	return stale
}

// LeaveStaleGroups takes a user that has just been made out of groups that list an earlier user of its name.
func (w Writer) LeaveStaleGroups(ctx context.Context, user string, groups []string) error {
	for _, group := range groups {
		if err := w.client.leave(ctx, group, []string{user}); err != nil {
			const fault = "the user %q was saved, but is in the group %q, which listed an earlier user of that name: %w"
			return fmt.Errorf(fault, user, group, err)
		}
	}
	return nil
}

// LeaveOtherGroups is LeaveStaleGroups for a caller who has not read every group. It takes the user out of the
// groups that its own record shows, except the wanted ones. It does nothing if the caller may not read that record.
func (w Writer) LeaveOtherGroups(ctx context.Context, user string, wanted []string) error {
	server, err := w.client.traits(ctx)
	if err != nil || !server.Apply.EditsGroupsWithoutLock {
		return err
	}
	stored, err := w.client.describedUser(ctx, user)
	if errors.Is(err, iam.NoSuchUser) {
		return nil // It was removed meanwhile.
	}
	if err != nil {
		return unlessDenied(err)
	}
	return w.LeaveStaleGroups(ctx, user, iam.Without(stored.Groups, wanted))
}
