package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// The real servers can hold sessions, memberships, policies and keys under a name that has no user, and hand them to
// the next user of that name.

// prepareToClearLeftovers opens two spare connections, since the requests of clearLeftovers run in parallel with
// the one that attaches policies.
func (c *Client) prepareToClearLeftovers(ctx context.Context) {
	if server := c.likelyTraits(); server != nil && !server.Users.HoldsNothingForFreeNames && !c.lackedRevokeRoute() {
		c.endpoint.OpenSpares(ctx, 2)
	}
	c.PrepareToEndLeftovers(ctx)
}

// clearLeftovers ends the sessions and memberships that a user who has just been made would inherit, and returns
// the keys that it does inherit.
func (c *Client) clearLeftovers(
	ctx context.Context, server *backend.Server, newUser iam.User, wantedGroups []string,
) (earlierKeys []string, err error) {
	if c.isKnownToOwnOnly(ctx, newUser.Name, nil) {
		return nil, nil
	}
	err = parallel.All(
		func() error { return c.endLeftoverSessions(ctx, server, newUser) },
		func() error { return c.Writer().LeaveOtherGroups(ctx, newUser.Name, wantedGroups) },
		func() (err error) {
			if !server.Users.HoldsNothingForFreeNames {
				earlierKeys, err = c.accessKeysOf(ctx, newUser.Name)
			}
			if err = unlessDenied(err); err != nil {
				return fmt.Errorf("the user %q was saved, but its keys cannot be listed: %w", newUser.Name, err)
			}
			return nil
		},
	)
	return earlierKeys, err
}

func (c *Client) accessKeysOf(ctx context.Context, user string) ([]string, error) {
	listing, err := c.keysUnlessOnly(ctx, user, wire.KeyList{})
	var accessKeys []string
	for _, info := range listing.Accounts {
		accessKeys = append(accessKeys, info.AccessKey)
	}
	slices.Sort(accessKeys)
	return accessKeys, err
}

// EndLeftoverSessions is for a caller who has just made these users by a Writer. It ends the sessions that earlier
// users of their names left behind, where the server would revive those. One listing serves any number of them.
func (w Writer) EndLeftoverSessions(ctx context.Context, newUsers []iam.User) error {
	if len(newUsers) == 0 {
		return nil
	}
	c := w.client
	server, err := c.traits(ctx)
	if err != nil || !server.Sessions.SurviveUserRemoval {
		return err
	}
	if len(newUsers) > 1 {
		if sessions, err := c.Sessions(ctx, ""); err == nil {
			owners := usersOfSessions(sessions)
			newUsers = slices.DeleteFunc(slices.Clone(newUsers), func(user iam.User) bool { return !owners[user.Name] })
		}
	}
	return forEach(ctx, newUsers, func(ctx context.Context, _ int, user iam.User) error {
		return c.endLeftoverSessions(ctx, server, user)
	})
}

// endLeftoverSessions is for MinIO, which hands a new user the sessions of one that another client removed, and shows
// them only once the name is in use again. A caller who may not see sessions is not held up.
func (c *Client) endLeftoverSessions(ctx context.Context, server *backend.Server, newUser iam.User) error {
	if !server.Sessions.SurviveUserRemoval {
		return nil
	}
	foundAny, err := c.endSessions(ctx, server, newUser)
	if err == nil || !foundAny && errors.Is(err, iam.AccessDenied) {
		return nil
	}
	return iam.Errorf(iam.AsError(err).Code,
		"the user %q was saved, but the sessions of an earlier user of that name may work again: %w", newUser.Name, err).
		WithHint("Revoke that user's sessions.").
		WithRemedy(iam.RemedyRevokeSessions, newUser.Name)
}

// dropLeftoverPolicies is for the real servers, which can hold an attachment for a name that has no user or
// group, and would hand it to a new one.
func (c *Client) dropLeftoverPolicies(ctx context.Context, created Holder) error {
	server, err := c.traits(ctx)
	if err == nil && !server.Users.HoldsNothingForFreeNames {
		_, err = c.SetPolicies(ctx, created)
	}
	return err
}
