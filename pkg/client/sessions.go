package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Session is a live set of temporary credentials, without its secrets.
type Session struct {
	AccessKey  string    `json:"accessKey"`
	ParentUser string    `json:"parentUser"`
	Expiration time.Time `json:"expiration"`
}

// Sessions returns the live sessions of a user, or of everyone if user is empty, sorted by access key.
// The real servers leave federated identities out of everyone's.
func (c *Client) Sessions(ctx context.Context, user string) ([]Session, error) {
	return readAhead(ctx, c, func(ctx context.Context) ([]Session, error) { return c.readSessions(ctx, user) })
}

func (c *Client) readSessions(ctx context.Context, user string) ([]Session, error) {
	server, err := c.traits(ctx)
	if err != nil {
		return nil, err
	}
	if server.Federation.ListsOpenIDKeysApart && iam.IsOpenIDUser(user) {
		sessions, err := c.OpenIDSessions(ctx)
		sessions = slices.DeleteFunc(sessions, func(session Session) bool { return session.ParentUser != user })
		if err != nil || len(sessions) > 0 {
			return sessions, err
		}
	}
	if user == "" || !server.Users.HidesDisabled && !server.Federation.Directory {
		return c.listSessions(ctx, server, user, false)
	}
	// Most users are enabled and spelled as they were given, so that listing goes with the look-up.
	var sessions []Session
	var listErr error
	var listing sync.WaitGroup
	listing.Go(func() { sessions, listErr = c.listSessions(ctx, server, iam.NormalDN(user), false) })
	owner, err := c.User(ctx, user)
	listing.Wait()
	if errors.Is(err, errDirectoryDown) && !iam.IsDN(user) {
		return nil, err
	}
	// Whatever else keeps the user from being read, it may have sessions.
	name := cmp.Or(owner.Name, iam.NormalDN(user))
	if name == iam.NormalDN(user) && owner.Status != iam.Disabled {
		return sessions, listErr
	}
	return c.listSessions(ctx, server, name, owner.Status == iam.Disabled)
}

// listSessions picks a disabled user's sessions out of everyone's: MinIO skips such a user when it is asked for by
// name.
func (c *Client) listSessions(
	ctx context.Context,
	server *backend.Server,
	user string,
	disabled bool,
) ([]Session, error) {
	// If this listing last held sessions, then what tells the revoked ones apart is sent beside this one.
	sorting, end := c.BeginReads(ctx, "revoked sessions", user)
	defer end()
	query := url.Values{"listType": {"sts-only"}, "all": {"true"}}
	if user != "" && !disabled {
		query = url.Values{"listType": {"sts-only"}, "users": {user}}
	}
	var local, inDirectory map[string]wire.UserKeys
	var localErr error
	err := parallel.All(
		func() error { local, localErr = c.sessionOwners(ctx, query); return nil },
		func() (err error) {
			if (user == "" || iam.IsDN(user)) && c.seemsToHaveDirectory(ctx) {
				inDirectory, err = c.ldapKeyOwners(ctx, "sts-only", user)
			}
			return err
		},
	)
	if user == "" || inDirectory == nil {
		err = cmp.Or(localErr, err)
	}
	if err != nil {
		return nil, err
	}
	owners := map[string]wire.UserKeys{}
	maps.Copy(owners, local)
	maps.Copy(owners, inDirectory)
	sessions := []Session{}
	for owner, owned := range owners {
		for _, info := range owned.Sessions {
			if ends := wire.Expiry(info.Expiration); (user == "" || owner == user) && ends != nil &&
				ends.After(time.Now()) {
				sessions = append(sessions, Session{info.AccessKey, owner, *ends})
			}
		}
	}
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Compare(a.AccessKey, b.AccessKey) })
	if server.Sessions.RevokesByImport && len(sessions) > 0 {
		return c.withoutRevoked(sorting, sessions)
	}
	return sessions, nil
}

// sessionOwners knows the usual, empty listing by its size, which saves the key derivation that opening it takes.
func (c *Client) sessionOwners(ctx context.Context, query url.Values) (map[string]wire.UserKeys, error) {
	reply, err := exchange(ctx, c, wire.ListAccessKeys, query, wire.None{})
	if err != nil || sealsExactly(reply, map[string]wire.UserKeys{}) {
		return nil, err
	}
	return decode[map[string]wire.UserKeys](c, wire.ListAccessKeys.Path, reply)
}

func usersOfSessions(sessions []Session) map[string]bool {
	users := map[string]bool{}
	for _, session := range sessions {
		users[session.ParentUser] = true
	}
	return users
}

func (c *Client) isDisabled(ctx context.Context, name string) bool {
	user, err := c.User(ctx, name)
	return err == nil && user.Status != iam.Enabled
}

func (c *Client) withoutRevoked(ctx context.Context, sessions []Session) ([]Session, error) {
	placeholders, err := get(ctx, c, wire.ListServiceAccounts, url.Values{"user": {c.buriedSessionParent()}})
	revoked := make(map[string]bool, len(placeholders.Accounts))
	for _, placeholder := range placeholders.Accounts {
		revoked[placeholder.AccessKey] = true
	}
	isRevoked := func(session Session) bool { return revoked[session.AccessKey] }
	return slices.DeleteFunc(sessions, isRevoked), unlessDenied(err)
}
