package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Session is a live set of temporary credentials, without its secrets.
type Session struct {
	AccessKey  string    `json:"accessKey"`
	ParentUser string    `json:"parentUser"`
	Expiration time.Time `json:"expiration"`
}

// Sessions returns the live sessions of a user, or of everyone if user is empty, sorted by access key.
// The real servers leave out the sessions of federated identities.
func (c *Client) Sessions(ctx context.Context, user string) ([]Session, error) {
	dialect, err := c.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	return c.listSessions(ctx, dialect, user, user != "" && dialect == policy.MinIO && c.isDisabled(ctx, user))
}

// listSessions picks a disabled user's sessions out of everyone's: MinIO skips such a user when it is asked for by name.
func (c *Client) listSessions(ctx context.Context, dialect policy.Dialect, user string, disabled bool) ([]Session, error) {
	query := url.Values{"listType": {"sts-only"}, "all": {"true"}}
	if user != "" && !disabled {
		query = url.Values{"listType": {"sts-only"}, "users": {user}}
	}
	owners, err := get(ctx, c, wire.ListAccessKeys, query)
	if err != nil {
		return nil, err
	}
	sessions := []Session{}
	for owner, owned := range owners {
		for _, info := range owned.Sessions {
			if ends := wire.Expiry(info.Expiration); (user == "" || owner == user) && ends != nil && ends.After(time.Now()) {
				sessions = append(sessions, Session{info.AccessKey, owner, *ends})
			}
		}
	}
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Compare(a.AccessKey, b.AccessKey) })
	if dialect == policy.MinIO && len(sessions) > 0 {
		return c.withoutBuried(ctx, sessions)
	}
	return sessions, nil
}

func (c *Client) isDisabled(ctx context.Context, name string) bool {
	user, err := c.User(ctx, name)
	return err == nil && user.Status != iam.Enabled
}

// RevokeSessions ends all of a user's sessions, and returns those of them that the server listed.
func (c *Client) RevokeSessions(ctx context.Context, user string) ([]Session, error) {
	if err := iam.CheckGiven("user name", user); err != nil {
		return nil, err
	}
	sessions, err := c.Sessions(ctx, user)
	if err != nil {
		return nil, err
	}
	err = c.revokeTokens(ctx, user)
	if dialect, _ := c.Dialect(ctx); dialect != policy.MinIO || !errors.Is(err, iam.Unsupported) {
		return sessions, err
	}
	if len(sessions) == 0 {
		// An empty list proves nothing for a name that MinIO does not list.
		if _, lookup := c.User(ctx, user); lookup != nil && !c.signsAs(ctx, user) {
			return nil, iam.Errorf(iam.Unsupported, "MinIO before 2025-04-03 can revoke only the sessions of its own users: %w", lookup)
		}
	}
	return sessions, c.bury(ctx, sessions)
}

func (c *Client) revokeTokens(ctx context.Context, user string) error {
	query := url.Values{"user": {user}, "fullRevoke": {"true"}}
	if err := send(ctx, c, wire.RevokeSessions, query, wire.None{}); err != nil {
		return err
	}
	if dialect, err := c.Dialect(ctx); err != nil || dialect != policy.RustFS {
		return err
	}
	return send(ctx, c, wire.RevokeOpenIDSessions, query, wire.None{})
}

// endSessionsBeforeRemoval is for MinIO, which keeps a removed user's sessions and revives them if the name is used again.
func (c *Client) endSessionsBeforeRemoval(ctx context.Context, user iam.User) error {
	if dialect, err := c.Dialect(ctx); err != nil || dialect != policy.MinIO {
		return err
	}
	if c.signsAs(ctx, user.Name) || c.revokeTokens(ctx, user.Name) == nil {
		return nil
	}
	sessions, err := c.listSessions(ctx, policy.MinIO, user.Name, user.Status != iam.Enabled)
	if err == nil {
		err = c.bury(ctx, sessions)
	}
	if errors.Is(err, iam.AccessDenied) {
		return iam.Errorf(iam.AccessDenied, "the sessions of %q cannot be ended, and MinIO would revive them if the name were used again: %w", user.Name, err).
			WithHint("Disable the user instead, or sign in with admin:ListServiceAccounts and admin:ImportIAM.")
	}
	return err
}

// bury ends sessions on a MinIO that has no route for it. MinIO looks among service accounts first, so a key with
// a session's access key, a secret that nobody knows and no parent takes its place until both have expired.
func (c *Client) bury(ctx context.Context, sessions []Session) error {
	if len(sessions) == 0 {
		return nil
	}
	covers := iam.NewState()
	for _, session := range sessions {
		cover := iam.ServiceAccount{AccessKey: session.AccessKey, SecretKey: iam.NewSecret(), ParentUser: wire.BuriedSessionParent, Status: iam.Disabled}
		// The margin allows for the shortest life that MinIO takes, on a clock that is off by as much as it tolerates.
		if ends := session.Expiration.Add(time.Hour); time.Until(ends) < iam.MaxKeyLifetime-time.Hour {
			cover.Expiration = &ends
		}
		covers.ServiceAccounts[session.AccessKey] = cover
	}
	archive, err := wire.WriteArchive(covers)
	if err != nil {
		return err
	}
	return send(ctx, c, wire.ImportIAM, nil, wire.Raw(archive))
}

func (c *Client) withoutBuried(ctx context.Context, sessions []Session) ([]Session, error) {
	covers, err := get(ctx, c, wire.ListServiceAccounts, url.Values{"user": {wire.BuriedSessionParent}})
	buried := make(map[string]bool, len(covers.Accounts))
	for _, cover := range covers.Accounts {
		buried[cover.AccessKey] = true
	}
	return slices.DeleteFunc(sessions, func(session Session) bool { return buried[session.AccessKey] }), unlessDenied(err)
}
