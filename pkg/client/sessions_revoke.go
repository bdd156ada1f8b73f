package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Revoked says how many sessions a revocation ended.
type Revoked struct {
	// Count leaves out the sessions that the server neither lists nor counts, which end too.
	Count int
	// Uncounted is true if the sessions could not be listed, as when there are too many. They have ended all the same.
	Uncounted bool
	// DN is set for a directory's user, who may have been named in another way.
	DN string
}

// RevokeSessions ends all of a user's sessions. It needs to list them only on a MinIO that has no route to revoke.
// The servers answer success for any name, so one that belongs to nobody fails with iam.NoSuchUser.
func (c *Client) RevokeSessions(ctx context.Context, user string) (Revoked, error) {
	if err := iam.CheckGiven("user name", user); err != nil {
		return Revoked{}, err
	}
	before, err := readAhead(ctx, c, func(ctx context.Context) (beforeRevocation, error) {
		return c.lookBeforeRevoking(ctx, user)
	})
	if err != nil {
		return Revoked{}, err
	}
	if !before.server.Sessions.CountsRevoked {
		return c.revokeListed(ctx, before, user)
	}
	ended, err := c.revokeTokens(ctx, before.server, user)
	return Revoked{Count: ended.builtin, Uncounted: ended.uncounted}, err
}

// beforeRevocation is the server and, unless that counts the sessions which it ends, a user with its sessions.
type beforeRevocation struct {
	server             *backend.Server
	sessions           []Session
	owner              iam.User
	listErr, lookupErr error
}

func (c *Client) lookBeforeRevoking(ctx context.Context, user string) (before beforeRevocation, err error) {
	before.server, err = c.traits(ctx)
	if err != nil || before.server.Sessions.CountsRevoked {
		return before, err
	}
	ctx, end := c.BeginReads(ctx)
	defer end()
	buriedParent := c.buriedSessionParent()
	if c.hadDirectory() {
		buriedParent = wire.BuriedLDAPSessionParent
		c.readEarly(ctx, wire.Route(wire.GetAccount), nil) // A directory's sessions are listed by who asks.
	}
	if before.server.Sessions.RevokesByImport {
		// There probably are sessions, and so withoutRevoked will ask for this.
		c.readEarly(ctx, wire.Route(wire.ListServiceAccounts), url.Values{"user": {buriedParent}})
	}
	var lookups sync.WaitGroup
	lookups.Go(func() { c.lacksRevokeRoute(ctx) })
	lookups.Go(func() { before.sessions, before.listErr = c.Sessions(ctx, user) })
	lookups.Go(func() { before.owner, before.lookupErr = c.User(ctx, user) })
	lookups.Wait()
	return before, nil
}

// revokeListed counts the sessions by their listing. A listing that failed does not keep them alive.
func (c *Client) revokeListed(ctx context.Context, before beforeRevocation, user string) (Revoked, error) {
	server, sessions, owner := before.server, before.sessions, before.owner
	listErr, lookupErr := before.listErr, before.lookupErr
	switch {
	case owner.LDAP:
		user = owner.Name
	case errors.Is(lookupErr, errDirectoryDown) && len(sessions) == 0:
		// MinIO would answer success, and end nothing.
		return Revoked{}, lookupErr
	case errors.Is(lookupErr, iam.NoSuchUser) && iam.IsDN(user) && len(sessions) == 0:
		return Revoked{}, c.revokeUnknownDN(ctx, server, iam.NormalDN(user), lookupErr)
	}
	ended, err := c.revokeTokens(ctx, server, user)
	byImport := server.Sessions.RevokesByImport && errors.Is(err, iam.Unsupported)
	if byImport {
		err = listErr
	}
	if err != nil {
		return Revoked{}, err
	}
	revoked := Revoked{Count: len(sessions) + ended.openID, Uncounted: listErr != nil}
	if owner.LDAP {
		revoked.DN = owner.Name
	}
	known := revoked.Count > 0 || lookupErr == nil || c.SignsAs(ctx, user)
	switch {
	case !known && errors.Is(lookupErr, iam.NoSuchUser) && !mayBeFederated(server, user):
		return Revoked{}, lookupErr
	case !known && byImport:
		return Revoked{}, iam.Errorf(iam.Unsupported,
			"MinIO before 2025-04-03 can revoke only the sessions of its own users: %w", lookupErr)
	case byImport:
		return revoked, c.revokeByImport(ctx, sessions)
	default:
		return revoked, nil
	}
}

// revokeUnknownDN always fails: MinIO lists no session of a person who has left the directory without a policy or key,
// so nothing tells that person from a mistyped DN. The error says what became of such sessions.
func (c *Client) revokeUnknownDN(ctx context.Context, server *backend.Server, dn string, unknown error) error {
	if !c.knownToHaveDirectory() {
		return unknown
	}
	_, err := c.revokeTokens(ctx, server, dn)
	switch {
	case errors.Is(err, iam.Unsupported):
		return iam.AsError(unknown).WithHint("If this person has left, this release cannot end their sessions. " +
			"They work until MinIO next compares with the directory.")
	case err != nil:
		return err
	default:
		return iam.AsError(unknown).
			WithHint("Any sessions under exactly this DN have ended. If the person was moved or renamed, " +
				"theirs are under the earlier DN: give that.")
	}
}

// LooksFederated reports whether a name has the form that servers give to the users of a plugin, an OpenID provider
// or LDAP. No route says whether such a user exists.
func LooksFederated(name string) bool {
	return strings.HasPrefix(name, iam.PluginUserPrefix) || iam.IsOpenIDUser(name) || strings.Contains(name, "=")
}

// SignsInByToken reports whether a name has the form of a plugin's or an OpenID provider's user, and not of a DN.
func SignsInByToken(name string) bool { return LooksFederated(name) && !iam.IsDN(name) }

// mayBeFederated is LooksFederated, except that a server which can have no plugin has no plugin's users.
func mayBeFederated(server *backend.Server, name string) bool {
	return LooksFederated(name) && (server.Federation.Plugin || !strings.HasPrefix(name, iam.PluginUserPrefix))
}

// endedByRoute is how many sessions the server says that it ended. It lists none of those under openID.
type endedByRoute struct {
	builtin, openID int
	uncounted       bool
}

// revokeTokens fails with iam.Unsupported on a server that has no route to revoke.
func (c *Client) revokeTokens(ctx context.Context, server *backend.Server, user string) (endedByRoute, error) {
	if c.lacksRevokeRoute(ctx) {
		return endedByRoute{}, iam.Errorf(iam.Unsupported, "%s cannot do %s", c.endpoint, wire.RevokeSessions.Path)
	}
	query := url.Values{"user": {user}, "fullRevoke": {"true"}}
	revoke := wire.RevokeSessions
	revoke.SealedReply = server.Sessions.RevokesOpenIDApart // There both routes answer with a count.
	var builtin, openID answer
	err := parallel.All(
		func() (err error) {
			builtin, err = exchange(ctx, c, revoke, query, wire.None{})
			return err
		},
		func() (err error) {
			if server.Sessions.RevokesOpenIDApart {
				openID, err = exchange(ctx, c, wire.RevokeOpenIDSessions, query, wire.None{})
			}
			return err
		},
	)
	if server.Sessions.RevokesByImport && (err == nil || errors.Is(err, iam.Unsupported)) {
		c.noteRevokeRoute(err == nil)
	}
	if err != nil {
		return endedByRoute{}, err
	}
	if !server.Sessions.RevokesOpenIDApart {
		count, err := strconv.Atoi(builtin.Header.Get(wire.RevokedHeader))
		return endedByRoute{builtin: count, uncounted: err != nil}, nil
	}
	// If a reply cannot be read, the sessions are ended and only the count is missing.
	builtinCount, builtinErr := decode[wire.RevokedCount](c, wire.RevokeSessions.Path, builtin)
	openIDCount, openIDErr := decode[wire.RevokedCount](c, wire.RevokeOpenIDSessions.Path, openID)
	uncounted := cmp.Or(builtinErr, openIDErr) != nil
	return endedByRoute{builtin: builtinCount.Revoked, openID: openIDCount.Revoked, uncounted: uncounted}, nil
}

const missingRoutes = "missing routes"

// lackedRevokeRoute reports whether an earlier run found no route to revoke.
func (c *Client) lackedRevokeRoute() bool {
	server := c.likelyTraits()
	return server != nil && server.Sessions.RevokesByImport && len(c.endpoint.Hints(missingRoutes)) > 0
}

func (c *Client) noteRevokeRoute(exists bool) {
	switch lacked := c.lackedRevokeRoute(); {
	case exists && lacked:
		c.endpoint.KeepHints(missingRoutes, nil)
	case !exists && !lacked:
		c.endpoint.KeepHints(missingRoutes, []string{wire.RevokeSessions.Path})
	}
}

// lacksRevokeRoute reports whether the server's version proves that trying the route would waste a round trip.
// It reads the version only if the route was missing last time, so call it first beside other reads.
func (c *Client) lacksRevokeRoute(ctx context.Context) bool {
	if !c.lackedRevokeRoute() {
		return false
	}
	server, err := c.Server(ctx)
	return err == nil && server.Certainty == backend.Known && server.Sessions.RevokesByImport
}

// PrepareToEndLeftovers belongs beside the first read of a call that will end the sessions which outlive their user.
// The revocation goes beside other requests, so it needs a connection of its own, which a read of the version opens.
func (c *Client) PrepareToEndLeftovers(ctx context.Context) {
	if c.lackedRevokeRoute() {
		c.lacksRevokeRoute(ctx)
	} else if server := c.likelyTraits(); server != nil && server.Sessions.SurviveUserRemoval {
		c.endpoint.OpenSpares(ctx, 1)
	}
}

// EndSessions ends the sessions of a user whose secret has just been replaced, and calls read, which must change
// nothing, at a time when none of them works.
//
// Usually there are none. Where the server will tell so, read goes beside the revocation, and again after it only
// if that ended any.
func (c *Client) EndSessions(ctx context.Context, user iam.User, read func()) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	willTell := server.Sessions.CountsRevoked || server.Sessions.RevokesOpenIDApart || c.lacksRevokeRoute(ctx)
	var early sync.WaitGroup
	if willTell {
		early.Go(read)
	}
	mayHaveEnded, err := c.endSessions(ctx, server, user)
	early.Wait()
	if err == nil && (mayHaveEnded || !willTell) {
		read()
	}
	return err
}

// endSessions lists a user's sessions only if the route to revoke them fails.
func (c *Client) endSessions(ctx context.Context, server *backend.Server, user iam.User) (mayHaveEnded bool, _ error) {
	ended, routeErr := c.revokeTokens(ctx, server, user.Name)
	if routeErr == nil || !server.Sessions.RevokesByImport {
		return ended != endedByRoute{}, routeErr
	}
	sessions, err := c.listSessions(ctx, server, user.Name, user.Status != iam.Enabled)
	if err == nil {
		err = c.revokeByImport(ctx, sessions)
	}
	if err != nil && !errors.Is(routeErr, iam.Unsupported) {
		err = routeErr
	}
	return len(sessions) > 0, err
}

// endSessionsBeforeRemoval is for MinIO, which keeps a removed user's sessions and revives them if the name is used
// again. If listed is not nil, it holds the user's sessions as they were when the user was read.
func (c *Client) endSessionsBeforeRemoval(ctx context.Context, user iam.User, listed []Session) error {
	server, err := c.traits(ctx)
	if err != nil || !server.Sessions.SurviveUserRemoval || c.SignsAs(ctx, user.Name) {
		return err
	}
	if listed != nil && c.lacksRevokeRoute(ctx) {
		err = c.revokeByImport(ctx, listed)
	} else {
		_, err = c.endSessions(ctx, server, user)
	}
	if errors.Is(err, iam.AccessDenied) {
		return iam.Errorf(iam.AccessDenied,
			"the sessions of %q cannot be ended, and MinIO would revive them if the name were used again: %w",
			user.Name, err).
			WithHint("Disable the user instead, or sign in with admin:ListServiceAccounts and admin:ImportIAM.")
	}
	return err
}

// revokeByImport ends sessions on a MinIO that has no route for it. MinIO looks among service accounts first, so a
// key with a session's access key, a secret that nobody knows and no parent takes its place until both have
// expired.
func (c *Client) revokeByImport(ctx context.Context, sessions []Session) error {
	if len(sessions) == 0 {
		return nil
	}
	placeholders := iam.NewState()
	for _, session := range sessions {
		placeholder := iam.ServiceAccount{
			AccessKey:  session.AccessKey,
			SecretKey:  iam.NewSecret(),
			ParentUser: c.buriedSessionParent(),
			Status:     iam.Disabled,
		}
		// The margin allows for the shortest life that MinIO takes, on a clock that is off by as much as it tolerates.
		if ends := session.Expiration.Add(time.Hour); time.Until(ends) < iam.MaxKeyLifetime-time.Hour {
			placeholder.Expiration = &ends
		}
		placeholders.ServiceAccounts[session.AccessKey] = placeholder
	}
	archive, err := wire.WriteArchive(placeholders)
	if err != nil {
		return err
	}
	return send(ctx, c, wire.ImportIAM, nil, wire.Raw(archive))
}
