package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// OpenIDUser is somebody who signed in with an OpenID token, and holds a key or a session.
type OpenIDUser struct {
	// User is how the server knows them. On MinIO and RustFS it is an opaque hash.
	User    string
	Subject string
	// Names holds the user name, e-mail address and full name from their tokens, as far as the server keeps them.
	Names []string
}

// DisplayName returns the best name that is known.
func (u OpenIDUser) DisplayName() string { return cmp.Or(cmp.Or(u.Names...), u.Subject) }

func (u OpenIDUser) answersTo(name string) bool {
	return name == u.Subject ||
		slices.ContainsFunc(u.Names, func(known string) bool { return strings.EqualFold(known, name) })
}

// OpenIDDirectory is the OpenID users that a server shows.
type OpenIDDirectory struct {
	// Users is keyed by OpenIDUser.User.
	Users map[string]OpenIDUser
	// Unread, unless nil, says why a source of names could not be used.
	Unread error
}

// OpenIDUsers gathers names from the server's listing of OpenID users and from the keys in its export.
// A source that the caller may not use is no error.
func (c *Client) OpenIDUsers(ctx context.Context) (OpenIDDirectory, error) {
	server, err := c.traits(ctx)
	if err != nil {
		return OpenIDDirectory{}, err
	}
	var listed, exported wire.OpenIDUsers
	var listErr, exportErr error
	err = parallel.All(
		func() error {
			listed, listErr = c.listOpenIDUsers(ctx, server, "all")
			return unlessDenied(listErr)
		},
		func() (err error) {
			if server.Import.OmitsFederatedKeys {
				return nil
			}
			var zipped []byte
			zipped, exportErr = c.Export(ctx, false)
			if exportIsUnavailable(exportErr) {
				return nil
			}
			if exportErr != nil {
				return exportErr
			}
			exported, err = wire.ReadOpenIDUsers(zipped)
			return err
		},
	)
	directory := OpenIDDirectory{Users: map[string]OpenIDUser{}, Unread: cmp.Or(listErr, exportErr)}
	for _, found := range slices.Concat(exported, listed) {
		user := directory.Users[found.User]
		user.User, user.Subject = found.User, cmp.Or(user.Subject, found.Subject)
		for _, name := range append(found.Names, found.DisplayName) {
			if name != "" && !slices.Contains(user.Names, name) {
				user.Names = append(user.Names, name)
			}
		}
		directory.Users[found.User] = user
	}
	return directory, err
}

// listOpenIDUsers returns nobody on a server that has no such listing.
func (c *Client) listOpenIDUsers(
	ctx context.Context, server *backend.Server, listType string,
) (wire.OpenIDUsers, error) {
	if !server.Federation.ListsOpenIDKeysApart && !server.Sessions.ListsFederated {
		return nil, nil
	}
	query := url.Values{"all": {"true"}, "allConfigs": {"true"}, "listType": {listType}}
	users, err := get(ctx, c, wire.ListOpenIDUsers, query)
	// Older releases of MinIO lack the route, and newer ones refuse it while no provider is set.
	if errors.Is(err, iam.ErrUnsupported) || errors.Is(err, iam.ErrInvalid) || errors.Is(err, iam.ErrNotFound) ||
		err != nil && strings.Contains(err.Error(), "OpenID") {
		return nil, nil
	}
	return users, err
}

// OpenIDSessions returns the live sessions that a server lists apart from those of Sessions, sorted by access key.
func (c *Client) OpenIDSessions(ctx context.Context) ([]Session, error) {
	return readAhead(ctx, c, c.readOpenIDSessions)
}

func (c *Client) readOpenIDSessions(ctx context.Context) ([]Session, error) {
	server, err := c.traits(ctx)
	if err != nil || !server.Federation.ListsOpenIDKeysApart {
		return nil, err
	}
	users, err := c.listOpenIDUsers(ctx, server, "sts-only")
	sessions := []Session{}
	for _, user := range users {
		for _, info := range user.Sessions {
			ends := wire.Expiry(info.Expiration)
			if ends != nil && ends.After(time.Now()) {
				sessions = append(sessions, Session{info.AccessKey, user.User, *ends})
			}
		}
	}
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Compare(a.AccessKey, b.AccessKey) })
	return sessions, err
}

// FindOpenIDUser returns the one OpenID user with this subject or, in any letter case, this user name, e-mail address
// or full name. It fails with iam.NoSuchUser if there is none, and with iam.InvalidInput if there are several.
func (c *Client) FindOpenIDUser(ctx context.Context, name string) (OpenIDUser, error) {
	server, err := c.traits(ctx)
	if err != nil {
		return OpenIDUser{}, err
	}
	var directory OpenIDDirectory
	var bySubject []string
	err = parallel.All(
		func() (err error) { directory, err = c.OpenIDUsers(ctx); return err },
		func() (err error) { bySubject, err = c.signedInWithSubject(ctx, server, name); return err },
	)
	if err != nil {
		return OpenIDUser{}, err
	}
	found := directory.Users
	maps.DeleteFunc(found, func(_ string, user OpenIDUser) bool { return !user.answersTo(name) })
	for _, user := range bySubject {
		found[user] = OpenIDUser{User: user, Subject: name, Names: found[user].Names}
	}
	users := slices.Sorted(maps.Keys(found))
	switch len(users) {
	case 0:
		if directory.Unread != nil && c.mayHaveProviders(ctx) {
			return OpenIDUser{}, iam.Errorf(iam.NoSuchUser, "there is no user %q, and the %w: %s",
				name, ErrOpenIDNamesUnread, directory.Unread.Error())
		}
		return OpenIDUser{}, noOpenIDUser(server, name)
	case 1:
		return found[users[0]], nil
	}
	lines := make([]string, len(users))
	for i, user := range users {
		known := append(found[user].Names, "subject "+found[user].Subject)
		lines[i] = fmt.Sprintf("%s (%s)", user, strings.Join(known, ", "))
	}
	return OpenIDUser{}, iam.Errorf(iam.InvalidInput, "%d OpenID users answer to %q:\n%s",
		len(users), name, strings.Join(lines, "\n")).
		WithHint("Give the name that starts the line of the one you mean.")
}

// ErrOpenIDNamesUnread marks an iam.NoSuchUser that does not rule out an OpenID user of that name.
const ErrOpenIDNamesUnread = iam.Code("names of OpenID users could not all be read")

func (c *Client) mayHaveProviders(ctx context.Context) bool {
	providers, _, err := c.Providers(ctx)
	return err != nil || len(providers) > 0
}

func noOpenIDUser(server *backend.Server, name string) error {
	missing := iam.Errorf(iam.NoSuchUser, "there is no user %q, and no OpenID user is known by that name", name)
	switch {
	case server.Sessions.ListsFederated:
		return missing
	case server.Federation.ListsOpenIDKeysApart:
		return missing.WithHint("%s shows an OpenID user's name only while they hold a key. Only its later releases "+
			"find somebody who has just sessions, by the subject (sub) of their token.", server.Title())
	default:
		return missing.WithHint("%s shows an OpenID user's name only while they hold a key. "+
			"For somebody who has only sessions, try the subject (sub) of their token.", server.Title())
	}
}

// signedInWithSubject finds, on a server that lists sessions only by their owner, the owners that a subject would
// have under each provider's issuer and that hold a session or a key.
func (c *Client) signedInWithSubject(ctx context.Context, server *backend.Server, subject string) ([]string, error) {
	if !server.Federation.HashesSubjectWithLengths {
		return nil, nil
	}
	providers, _, err := c.Providers(ctx)
	if err != nil || len(providers) == 0 {
		return nil, unlessDenied(err)
	}
	query := url.Values{"listType": {"all"}}
	for _, provider := range providers {
		base, _, _ := strings.Cut(provider.DiscoveryURL(), iam.DiscoveryPath)
		// An address cannot show whether the issuer ends in a slash.
		for _, issuer := range []string{cmp.Or(provider.Issuer, base), base + "/"} {
			query.Add("users", hashWithLengths(subject, issuer))
		}
	}
	owners, err := get(ctx, c, wire.ListAccessKeys, query)
	maps.DeleteFunc(owners, func(_ string, owned wire.UserKeys) bool {
		return len(owned.Sessions)+len(owned.ServiceAccounts) == 0
	})
	return slices.Collect(maps.Keys(owners)), unlessDenied(err)
}

func hashWithLengths(subject, issuer string) string {
	source := []byte(iam.OpenIDUserPrefix)
	for _, part := range []string{subject, issuer} {
		source = append(binary.BigEndian.AppendUint64(source, uint64(len(part))), part...)
	}
	digest := sha256.Sum256(source)
	return base64.RawURLEncoding.EncodeToString(digest[:])
}
