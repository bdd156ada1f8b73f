package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

func byAccessKey(accessKey string) url.Values { return url.Values{"accessKey": {accessKey}} }

func userFrom(name string, info wire.UserInfo) iam.User {
	return iam.User{
		Name:     name,
		Status:   info.Status,
		Policies: wire.SplitNames(info.PolicyName),
		Groups:   iam.NameSet(info.MemberOf),
	}
}

// errNotAUser marks a name that belongs to a service account or session.
const errNotAUser = iam.Code("NotAUser")

// User returns one user. Root is not a user. A directory's user is named by login or DN, in any spelling.
func (c *Client) User(ctx context.Context, name string) (iam.User, error) {
	ctx, end := c.BeginReads(ctx)
	defer end()
	hadDirectory := name != "" && c.hadDirectory()
	if hadDirectory {
		c.expectDirectoryUser(ctx, name)
	}
	user, err := c.describedUser(ctx, name)
	if hadDirectory && user.Status != "" {
		c.endpoint.KeepHints(directoryTopic, nil)
	}
	missing := errors.Is(err, iam.NoSuchUser) && !errors.Is(err, errNotAUser)
	if (missing || err == nil && user.Status == "") && c.seemsToHaveDirectory(ctx) {
		return c.userOfDirectory(ctx, name)
	}
	return user, err
}

// describedUser is User in one request. A server with a directory gives no Status, and finds only the exact names
// that hold a policy.
func (c *Client) describedUser(ctx context.Context, name string) (iam.User, error) {
	if err := iam.CheckGiven("user name", name); err != nil {
		return iam.User{}, err
	}
	info, err := get(ctx, c, wire.GetUser, byAccessKey(name))
	switch {
	case errors.Is(err, iam.ErrNotFound):
		return iam.User{}, iam.Errorf(iam.NoSuchUser, "there is no user %q", name).
			WithHint("See them all with: rcadm user list")
	case errors.Is(err, iam.ErrConflict):
		return iam.User{}, iam.Errorf(iam.NoSuchUser, "there is no user %q: that is a service account or session (%w)",
			name, errNotAUser).
			WithHint("Look it up with: %s", shell.CommandOn("service-account info", name))
	case err != nil:
		return iam.User{}, err
	case info.Status == "":
		return userFrom(name, info), c.sawMissingStatus(ctx)
	}
	return userFrom(name, info), nil
}

// Users returns every user, sorted by name.
func (c *Client) Users(ctx context.Context) ([]iam.User, error) {
	if c.hadDirectory() {
		var end func()
		ctx, end = c.BeginReads(ctx, "users")
		defer end()
		c.ExpectParallelReads(ctx)
	}
	infos, err := get(ctx, c, wire.ListUsers, nil)
	if err != nil {
		return nil, err
	}
	// A server with a directory lists only those local users who have signed in since it started.
	mayHaveDirectory := len(infos) == 0 || len(ldapUsersAmong(infos)) > 0
	if c.knownToHaveDirectory() || mayHaveDirectory && c.seemsToHaveDirectory(ctx) {
		return c.usersOfDirectory(ctx, infos)
	}
	users := make([]iam.User, 0, len(infos))
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		users = append(users, userFrom(name, infos[name]))
	}
	return users, nil
}

// PutUser creates or overwrites a user in one request, without looking first.
func (w Writer) PutUser(ctx context.Context, name, secret string, status iam.Status) error {
	c := w.client
	if err := cmp.Or(iam.CheckUserName(name), iam.CheckUserSecret(secret), status.Check()); err != nil {
		return err
	}
	err := send(ctx, c, wire.AddUser, byAccessKey(name), wire.AddUserRequest{SecretKey: secret, Status: status})
	if errors.Is(err, iam.NameTaken) {
		return iam.Errorf(iam.NameTaken, "%q is the access key of root, a service account or a session", name).
			WithHint("Choose another name.")
	}
	return c.explainIfDirectory(ctx, "add a user or change a secret", err)
}

// SetUserStatus enables or disables a user, and returns it. A disabled user's keys and sessions stop too.
func (c *Client) SetUserStatus(
	ctx context.Context,
	name string,
	status iam.Status,
) (user iam.User, changed bool, err error) {
	if err := status.Check(); err != nil {
		return iam.User{}, false, err
	}
	if user, err = c.User(ctx, name); err != nil || user.Status == status {
		return user, false, err
	}
	if user.LDAP || user.Superseded {
		return iam.User{}, false, iam.ErrOnlyDirectory("enable or disable a user")
	}
	if err := send(ctx, c, wire.SetUserStatus, url.Values{"accessKey": {name}, "status": {string(status)}},
		wire.None{}); err != nil {
		return iam.User{}, false, err
	}
	user.Status = status
	return user, true, nil
}

// RemoveUser deletes a user with its keys, sessions and memberships.
func (c *Client) RemoveUser(ctx context.Context, name string) error {
	user, sessions, err := c.lookBeforeRemoving(ctx, name)
	if err != nil {
		return err
	}
	if user.LDAP || user.Superseded {
		return iam.ErrOnlyDirectory("remove a user")
	}
	if err := c.endSessionsBeforeRemoval(ctx, user, sessions); err != nil {
		return err
	}
	remove := func() error { return send(ctx, c, wire.RemoveUser, byAccessKey(name), wire.None{}) }
	if len(user.Groups) == 0 {
		return remove()
	}
	return c.inTurnForGroups(ctx, remove)
}

// lookBeforeRemoving reads a user, and its sessions if they will probably have to be listed. Otherwise those are nil.
func (c *Client) lookBeforeRemoving(ctx context.Context, name string) (user iam.User, sessions []Session, err error) {
	ctx, end := c.BeginReads(ctx)
	defer end()
	var lookups sync.WaitGroup
	lookups.Go(func() { c.PrepareToEndLeftovers(ctx) })
	if c.lackedRevokeRoute() {
		lookups.Go(func() {
			listed, err := c.Sessions(ctx, name)
			if err == nil {
				sessions = listed
			}
		})
	}
	user, err = c.User(ctx, name)
	lookups.Wait()
	return user, sessions, err
}
